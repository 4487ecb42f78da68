#include "daemon/export/merge.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "daemon/images/hdf5/access.hpp"
#include "daemon/writer/layout.hpp"
#include "daemon/writer/new_file.hpp"
#include "proto/error.hpp"
#include "proto/messages.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view doing = "merge the files";
const std::string event_starts = "/entry/events/start";

struct Part {
  std::string name, link;  ///< As it was given, and as the merged file names it.
  h5::Handle file;
  std::vector<FrameState> states;

  std::string text(const std::string& path) const {
    const std::vector<std::string> texts = h5in::texts_at(file, "/entry/" + path);
    return texts.empty() ? "" : texts[0];
  }
  std::vector<hsize_t> sizes(const std::string& path) const {
    if (!h5in::has_dataset(file, path)) return {};
    const h5in::Sizes found = h5in::sizes_of(h5in::open_dataset(file, path));
    return {found.begin(), found.end()};
  }
};

/// Rows of a part, and where they go.
struct Run {
  const Part* part;
  hsize_t from, to, rows;
};

/// A `%` in the name of a virtual dataset's source is a pattern.
std::string without_patterns(std::string_view name) {
  std::string escaped;
  for (const char letter : name) escaped.append(letter == '%' ? 2 : 1, letter);
  return escaped;
}

void copy_attributes(hid_t from, hid_t to) {
  const auto copy = [](hid_t owner, const char* name, const H5A_info_t*, void* target) -> herr_t {
    try {
      const h5::Handle old(H5Aopen(owner, name, H5P_DEFAULT), doing), type(H5Aget_type(old), doing),
          space(H5Aget_space(old), doing);
      const h5::Handle made(
          H5Acreate2(*static_cast<hid_t*>(target), name, type, space, H5P_DEFAULT, H5P_DEFAULT), doing);
      std::vector<std::uint8_t> value(H5Tget_size(type) * H5Sget_simple_extent_npoints(space));
      h5::check(H5Aread(old, type, value.data()), doing);
      const herr_t status = H5Awrite(made, type, value.data());
      H5Dvlen_reclaim(type, space, H5P_DEFAULT, value.data());
      return status;
    } catch (const std::exception&) {
      return -1;
    }
  };
  h5::check(H5Aiterate2(from, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, copy, &to), doing);
}

class Merger {
 public:
  Merger(const std::vector<std::string>& names, const fs::path& output) {
    for (const std::string& name : names) {
      Part& part = parts_.emplace_back(
          Part{name, without_patterns(fs::relative(name, fs::absolute(output).parent_path()).string()),
               h5in::open_file(name)});
      check_is_result(part.file, name);
      if (part.text("ledger/reason").empty())
        throw InputError("{} is not closed; if its daemon is gone, run scatter recover", name);
      part.states = read_states(part.file);
      if (first_ == nullptr && !part.text("process/frame_dtype").empty()) first_ = &part;
    }
    if (first_ == nullptr) throw InputError("none of the files has a frame");
    for (const Part& part : parts_) check_matches(part);
    choose_rows();
    for (const std::string& path : per_frame_paths(first_->file)) per_frame_.insert(path);
  }

  std::string write(const Node& root) {
    copy_attributes(h5::Handle(H5Gopen2(first_->file, "/", H5P_DEFAULT), doing), root.id());
    copy_member(root, "", "entry");
    const Node ledger = root.open("entry/ledger");
    const Totals totals = totals_of(states_);
    totals.each(
        [&](const char* name, std::uint64_t count) { ledger.open("totals").open(name).set_number(count); });
    ledger.open("length").set_number(states_.size());
    ledger.open("reason").set_fixed_text("merged");
    const Node sources = ledger.group("parts", "NXcollection");
    for (std::size_t i = 0; i < parts_.size(); ++i) sources.text(fmt::format("part_{}", i), parts_[i].name);
    return fmt::format("{} rows, {} done, {} missing, {} corrupt, {} shed", states_.size(), totals.done,
                       totals.missing, totals.corrupt, totals.shed);
  }

 private:
  void check_matches(const Part& part) const {
    std::vector<std::string> paths{"title"};
    if (!part.text("process/frame_dtype").empty()) {
      paths.insert(paths.end(), {"process/config", "process/poni", "process/frame_dtype"});
      for (const Part* each : {first_, &part}) {
        for (const std::string& role : h5in::names_in(each->file, "/entry/process/checksums"))
          paths.push_back("process/checksums/" + role);
      }
    }
    for (const std::string& path : paths) {
      if (part.text(path) != first_->text(path))
        throw InputError("{} and {} differ in /entry/{}, so they are no parts of one series", first_->name,
                         part.name, path);
    }
  }

  void choose_rows() {
    for (const Part& part : parts_) states_.resize(std::max(states_.size(), part.states.size()));
    for (hsize_t row = 0; row < states_.size(); ++row) {
      const Part* chosen = nullptr;
      for (const Part& part : parts_) {
        const FrameState state = row < part.states.size() ? part.states[row] : FrameState::missing;
        if (state == FrameState::missing || states_[row] == FrameState::done ||
            (chosen != nullptr && state != FrameState::done))
          continue;
        chosen = &part;
        states_[row] = state;
      }
      if (chosen == nullptr) continue;
      if (runs_.empty() || runs_.back().part != chosen || runs_.back().to + runs_.back().rows != row)
        runs_.push_back({chosen, row, row, 0});
      ++runs_.back().rows;
    }
  }

  /// Each part's whole list of events, one after the other.
  std::vector<Run> list_runs() const {
    std::vector<Run> runs;
    for (const Part& part : parts_) {
      const std::vector<hsize_t> sizes = part.sizes("/entry/events/pixels");
      runs.push_back(
          {&part, 0, runs.empty() ? 0 : runs.back().to + runs.back().rows, sizes.empty() ? 0 : sizes[0]});
    }
    return runs;
  }

  Node make_virtual(const Node& group, const std::string& name, const std::string& path, hsize_t rows,
                    const std::vector<Run>& runs) const {
    const h5::Handle model = h5in::open_dataset(first_->file, path), type(H5Dget_type(model), doing);
    const h5::Handle creation(H5Pcreate(H5P_DATASET_CREATE), doing);
    if (H5Tget_class(type) == H5T_FLOAT)
      h5::check(H5Pset_fill_value(creation, H5T_NATIVE_DOUBLE, &no_value), doing);
    std::vector<hsize_t> sizes = first_->sizes(path);
    sizes[0] = rows;
    for (const Run& run : runs) {
      const std::vector<hsize_t> own = run.part->sizes(path);
      if (own.empty() || run.rows == 0) continue;
      if (!std::ranges::equal(std::span(own).subspan(1), std::span(sizes).subspan(1)))
        throw InputError("{} has another shape in {}", path, run.part->name);
      const auto rows_of = [&](std::vector<hsize_t> whole, hsize_t first) {
        h5::Handle space = space_of(whole);
        std::vector<hsize_t> corner(whole.size());
        corner[0] = first;
        whole[0] = run.rows;
        h5::check(H5Sselect_hyperslab(space, H5S_SELECT_SET, corner.data(), nullptr, whole.data(), nullptr),
                  doing);
        return space;
      };
      h5::check(H5Pset_virtual(creation, rows_of(sizes, run.to), run.part->link.c_str(),
                               without_patterns(path).c_str(), rows_of(own, run.from)),
                doing);
    }
    return group.dataset(name, type, space_of(sizes), creation);
  }

  Node make_starts(const Node& group) const {
    std::vector<std::uint64_t> starts(states_.size());
    for (const Run& list : list_runs()) {
      if (list.part->sizes(event_starts).empty()) continue;
      std::vector<std::uint64_t> own(list.part->sizes(event_starts)[0]);
      h5::check(H5Dread(h5in::open_dataset(list.part->file, event_starts), H5T_NATIVE_UINT64, H5S_ALL,
                        H5S_ALL, H5P_DEFAULT, own.data()),
                doing);
      for (const Run& run : runs_) {
        for (hsize_t row = run.to; run.part == list.part && row < run.to + run.rows; ++row)
          starts[row] = own.at(row) + list.to;
      }
    }
    return group.list("start", starts);
  }

  Node make_rows(const Node& group, const std::string& name, const std::string& path) const {
    if (path == "/entry/ledger/state") return group.list(name, states_);
    if (path == event_starts) return make_starts(group);
    if (per_frame_.contains(path)) return make_virtual(group, name, path, states_.size(), runs_);
    const std::vector<Run> lists = list_runs();
    return make_virtual(group, name, path, lists.back().to + lists.back().rows, lists);
  }

  /// What is made of several frames holds for one part only, and is left out.
  void copy_member(const Node& group, const std::string& parent, const std::string& name) const {
    const std::string path = parent + "/" + name;
    const bool in_integration = h5in::has_dataset(first_->file, parent + "/reduction/program");
    if (path == "/entry/images" || path == "/entry/xpcs" || path == "/entry/ledger/parts" ||
        (in_integration && name.ends_with("average")))
      return;
    H5L_info_t link{};
    h5::check(H5Lget_info(first_->file, path.c_str(), &link, H5P_DEFAULT), doing);
    if (link.type == H5L_TYPE_SOFT) {
      std::string target(link.u.val_size, '\0');
      h5::check(H5Lget_val(first_->file, path.c_str(), target.data(), target.size(), H5P_DEFAULT), doing);
      return group.link(name, target.c_str());
    }
    const h5::Handle object(H5Oopen(first_->file, path.c_str(), H5P_DEFAULT), doing);
    if (H5Iget_type(object) == H5I_GROUP) {
      const Node made(
          h5::Handle(H5Gcreate2(group.id(), name.c_str(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT), doing));
      copy_attributes(object, made.id());
      for (const std::string& member : h5in::names_in(first_->file, path)) copy_member(made, path, member);
      const std::vector<std::string> plot = h5in::texts_at(first_->file, path, "default");
      if (!plot.empty() && H5Lexists(made.id(), plot[0].c_str(), H5P_DEFAULT) <= 0)
        H5Adelete(made.id(), "default");
    } else if (per_frame_.contains(path) || path == "/entry/events/pixels" ||
               path == "/entry/events/counts") {
      copy_attributes(object, make_rows(group, name, path).id());
    } else {
      h5::check(H5Ocopy(first_->file, path.c_str(), group.id(), name.c_str(), H5P_DEFAULT, H5P_DEFAULT),
                doing);
    }
  }

  std::deque<Part> parts_;
  const Part* first_ = nullptr;  ///< That has a frame.
  std::set<std::string> per_frame_;
  std::vector<FrameState> states_;
  std::vector<Run> runs_;
};

}  // namespace

std::string merge_parts(const std::vector<std::string>& parts, const fs::path& output) {
  check_is_free(output);
  const auto held = h5::lock();
  Merger merger(parts, output);
  std::string summary;
  write_new_hdf5(output, [&](const Node& root) { summary = merger.write(root); });
  return fmt::format("{}: {}", output.string(), summary);
}

}  // namespace scatterd
