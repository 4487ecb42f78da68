// scatterd._engine: the library's Reducer, which scatterd/reducer.py wraps. Arrays cross by the buffer
// protocol, so the module does not depend on numpy's version.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <deque>
#include <numeric>

#include "daemon/base/log.hpp"
#include "proto/codecs/cbf.hpp"
#include "proto/names.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/reducer.hpp"

namespace py = pybind11;

namespace scatterd {
namespace {

/// Keeps an object's bytes in place. It is made and destroyed with the GIL held.
class Borrowed {
 public:
  explicit Borrowed(const py::handle& object) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_SIMPLE) != 0) throw py::error_already_set();
  }
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() { PyBuffer_Release(&view_); }

  Bytes bytes() const {
    return {static_cast<const std::uint8_t*>(view_.buf), static_cast<std::size_t>(view_.len)};
  }

 private:
  Py_buffer view_{};
};

using Pair = std::pair<std::uint64_t, std::uint64_t>;

/// All take the shape and dtype of the first that can be read.
void find_images_in_cbf_files(std::vector<Frame>& frames) {
  std::optional<FrameFormat> first;
  for (Frame& frame : frames) {
    try {
      const CbfImage image = parse_cbf(frame.data);
      if (!first) first = image.format;
      if (image.format.shape != first->shape || image.format.dtype != first->dtype)
        throw InputError("its shape or dtype is not that of the first frame");
      frame.format = image.format;
      frame.data = image.data;
    } catch (const InputError& error) {
      frame.error = error.what();
    }
  }
  for (Frame& frame : frames) {
    if (!first) throw InputError("none is a CBF file: {}", frame.error);
    if (!frame.error.empty()) frame.format = *first;
  }
}

auto reduce(Reducer& reducer, const py::list& chunks, const std::string& encoding, std::optional<Pair> shape,
            const std::string& dtype, const std::vector<double>& monitors, bool on_device) {
  std::deque<Borrowed> borrowed;
  std::vector<Frame> frames;
  for (const py::handle& chunk : chunks) frames.push_back({.data = borrowed.emplace_back(chunk).bytes()});
  if (!monitors.empty() && monitors.size() != frames.size())
    throw InputError("there are {} monitors for {} frames", monitors.size(), frames.size());
  const py::gil_scoped_release released;
  for (std::size_t i = 0; i < monitors.size(); ++i) frames[i].monitor = monitors[i];
  if (lowercase(encoding) == "cbf") {
    find_images_in_cbf_files(frames);
  } else {
    const std::optional<Shape> known = shape ? checked_shape(shape->first, shape->second) : reducer.shape();
    if (!known) throw InputError("give the frames' shape, since the geometry does not");
    const FrameFormat format{*known, dtype_named(dtype), encoding_named(encoding)};
    for (Frame& frame : frames) frame.format = format;
  }
  Reduced reduced = reducer.reduce(frames, on_device ? Reducer::Place::device : Reducer::Place::host);
  return std::pair(std::move(reduced.arrays), std::move(reduced.errors));
}

py::buffer_info bytes_on_host(const Reduced::Array& array) {
  static std::uint8_t nothing = 0;
  if (array.host == nullptr) return {&nothing, 0};
  const std::uint64_t item = array.dtype == "bool" ? 1 : array.dtype.ends_with("64") ? 8 : 4;
  const std::uint64_t bytes = std::reduce(array.shape.begin(), array.shape.end(), item, std::multiplies());
  return {static_cast<std::uint8_t*>(array.host), static_cast<py::ssize_t>(bytes)};
}

void define(py::module_& module) {
  start_logging();
  py::register_exception<InputError>(module, "InputError", PyExc_ValueError);
  py::class_<Reduced::Array>(module, "Array", py::buffer_protocol())
      .def_buffer(bytes_on_host)
      .def_readonly("dtype", &Reduced::Array::dtype)
      .def_readonly("on_device", &Reduced::Array::on_device)
      .def_readonly("shape", &Reduced::Array::shape)
      .def_property_readonly("cl_mem", [](const Reduced::Array& array) {
        return reinterpret_cast<std::uintptr_t>(array.buffer);
      });
  py::class_<Reducer>(module, "Reducer")
      .def(py::init([](const std::string& config, const std::string& folder) {
        const py::gil_scoped_release released;
        return std::make_unique<Reducer>(parse_config(config, folder));
      }))
      .def_static("from_file",
                  [](const std::string& path) {
                    const py::gil_scoped_release released;
                    return std::make_unique<Reducer>(read_config(path));
                  })
      .def("reduce", reduce)
      .def_property_readonly("device", &Reducer::device_name)
      .def_property_readonly("cl_context", [](const Reducer& reducer) {
        return reinterpret_cast<std::uintptr_t>(reducer.context());
      });
}

}  // namespace
}  // namespace scatterd

PYBIND11_MODULE(_engine, module) {
  scatterd::define(module);
}
