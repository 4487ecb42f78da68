#include <catch2/catch.hpp>

#include "tests/support/rig.hpp"

namespace scatterd::test {

// A driver keeps some memory of every program, so each reload would otherwise cost more.
TEST_CASE("a device builds the same source only once") {
  const Device& device = *devices().front();
  const std::string source = "kernel void fill(global int* out) { *out = VALUE; }";
  const cl::Program first = device.build(source, "-DVALUE=1");
  CHECK(device.build(source, "-DVALUE=1")() == first());
  CHECK(device.build(source, "-DVALUE=2")() != first());
}

}  // namespace scatterd::test
