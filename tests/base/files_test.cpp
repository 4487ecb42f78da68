#include "daemon/base/files.hpp"

#include <catch2/catch.hpp>

#include "proto/text.hpp"

namespace scatterd {
namespace {

using namespace std::string_literals;

/// UTF-16 or UTF-32 for a text without surrogates.
std::string wide(std::u16string_view text, int width, bool big_endian) {
  std::string bytes;
  for (const std::uint32_t letter : text) {
    for (int i = 0; i < width; ++i)
      bytes += static_cast<char>(letter >> 8 * (big_endian ? width - 1 - i : i));
  }
  return bytes;
}

struct Spellings {
  std::string utf8, windows_1252;
  std::u16string utf16;
};

TEST_CASE("a text is the same in every form in which people save it", "[text]") {
  Spellings text =
      GENERATE(Spellings{"{}", "{}", u"{}"}, Spellings{"x,y\n1,2\n", "x,y\n1,2\n", u"x,y\n1,2\n"},
               Spellings{"µm\n", "\xB5m\n", u"µm\n"}, Spellings{"# 1 Å", "# 1 \xC5", u"# 1 Å"},
               Spellings{"# “café” – 5 €\n",
                         "# \x93"
                         "caf\xE9\x94 \x96 5 \x80\n",
                         u"# “café” – 5 €\n"});
  for (int lines = GENERATE(0, 1, 2000); lines > 0; --lines) {
    text.utf8.insert(0, "Distance: 0.1\n");
    text.windows_1252.insert(0, "Distance: 0.1\r\n");
    text.utf16.insert(0, u"Distance: 0.1\r");
  }
  const std::u16string marked = u"\uFEFF" + text.utf16;
  for (const std::string& stored :
       {text.utf8, "\xEF\xBB\xBF" + text.utf8, text.windows_1252, wide(text.utf16, 2, false),
        wide(text.utf16, 2, true), wide(marked, 2, false), wide(marked, 2, true), wide(marked, 4, false),
        wide(marked, 4, true)}) {
    CAPTURE(text.utf8.size(), quoted_text(stored));
    CHECK((clean_text(stored, "a") == text.utf8));
  }
}

TEST_CASE("an empty file is a text, and a binary one is not", "[text]") {
  for (const char* empty : {"", "\xEF\xBB\xBF", "\xFF\xFE"}) CHECK(clean_text(empty, "a").empty());
  for (const std::string& binary : {"\x89HDF\r\n\x1A\n\0\0\0\0\0\x08\x08\0"s, "II*\0\x08\0\0\0"s,
                                    "\x93NUMPY\x01\0v\0{'descr': '<f4', 'shape': (2, 2)}\n"s,
                                    std::string(64, '\0'), "Distance: 0.1\n\0"s, "\x1F\x8B\x08\x81\x9D"s}) {
    CAPTURE(quoted_text(binary));
    CHECK_THROWS_WITH(clean_text(binary, "a.poni"), "a.poni is not a text file");
  }
}

TEST_CASE("bytes that are not UTF-8 are replaced", "[text]") {
  CHECK(valid_utf8("µ\0\xFF \xE2\x82"s) == "µ\0\uFFFD \uFFFD"s);
  CHECK(valid_utf8({}).empty());
  CHECK(quoted_text("a\n\xED\xA0\x80") == "\"a\\n\uFFFD\uFFFD\uFFFD\"");
}

}  // namespace
}  // namespace scatterd
