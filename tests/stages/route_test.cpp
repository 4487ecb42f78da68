#include "daemon/stages/route.hpp"

#include <catch2/catch.hpp>

#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

using Catch::Matchers::Contains;
using Names = std::vector<std::string>;

Names names_in(const Route& route) {
  Names names;
  for (const StageType* type : route.stages) names.emplace_back(type->name);
  return names;
}

TEST_CASE("a route has the stages that the config asks for, and those that they need") {
  const auto route = [](const char* json) { return Route(parse_config(json, ".")); };
  CHECK(names_in(route(R"({"events": {}})")) == Names{"decode", "events"});
  CHECK(names_in(route(R"({"stages": {"projection": {}}})")) == Names{"decode", "projection"});

  const Route averaged =
      route(R"({"integrations": [{"name": "q", "average": {}}], "scalars": [{"name": "n"}]})");
  CHECK(names_in(averaged) == Names{"decode", "operations", "integrate", "averages"});
  CHECK((averaged.has_accumulators() && !averaged.keeps_frames()));
  CHECK(route(R"({"xpcs": {"regions": "r.npy"}})").keeps_frames());
  CHECK_FALSE(route(R"({"events": {}})").has_accumulators());
}

TEST_CASE("a stage that nobody needs is left out, and a need that cannot be met is named") {
  const auto always = [](const Config&) { return true; };
  const StageType alone{.name = "alone", .is_wanted = always},
      fit{.name = "fit", .is_wanted = always, .needs = curves};
  CHECK(names_in(Route({}, std::array{&decode_stage, &alone})) == Names{"alone"});
  CHECK_THROWS_WITH(Route({}, std::array{&decode_stage, &integrate_stage, &fit}),
                    Contains("fit needs an integration"));
}

TEST_CASE("values are named in the order of the stages, and no two have one name") {
  const Config config =
      parse_config(R"({"values": ["x"], "stages": {"projection": {}}, "scalars": [{"name": "n"}],
      "integrations": [{"name": "q", "windows": [{"name": "w", "range": [1, 2]}]}], "xpcs": {"regions": "r.npy"}})",
                   ".");
  CHECK(config.value_names() ==
        Names{"x", "n", "w", "w_centroid", "w_width", "w_height", "fill_factor", "projection_peak"});
  CHECK_THROWS_WITH(parse_config(R"({"values": ["projection_peak"], "stages": {"projection": {}}})", "."),
                    Contains("projection_peak"));
}

TEST_CASE("the cells of a record are aligned for their types") {
  const ColumnGroup group{.columns = {{"flag", ColumnType::flag},
                                      {"list", ColumnType::uint32, {}, true},
                                      {"pair", ColumnType::float64, {2}},
                                      {"triple", ColumnType::float32, {3}}}};
  CHECK(group.offset_of(*group.find("pair")) == 8);
  CHECK(group.offset_of(*group.find("triple")) == 24);
  CHECK((group.record_bytes() == 40 && group.item_bytes() == 4));
}

}  // namespace
}  // namespace scatterd
