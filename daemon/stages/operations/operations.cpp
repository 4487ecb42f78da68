#include "daemon/stages/operations/operations.hpp"

#include <utility>

#include "daemon/base/files.hpp"
#include "daemon/config/expression.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

cl::Program build_expression(const Device& device, const std::string& statements) {
  constexpr std::string_view marker = "@STATEMENTS@";
  std::string source = kernel_files({"common", "pixel_rule", "operations/expression"});
  source.replace(source.find(marker), marker.size(), statements);
  // Without this a quotient may be off by more than one ulp, which shows in floor(x / 7).
  const bool can_round = (cl::Device(device.info().id, true).getInfo<CL_DEVICE_SINGLE_FP_CONFIG>() &
                          CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  return device.build(source, build_options(device.tuning(), device.info()) +
                                  (can_round ? " -cl-fp32-correctly-rounded-divide-sqrt" : ""));
}

void check_signature(const cl::Program& program, const OperationConfig& operation) {
  constexpr std::array<std::string_view, 7> types{"float*", "float*", "ulong", "uint",
                                                  "uint",   "float*", "float*"};
  cl_int status = CL_SUCCESS;
  const cl::Kernel kernel(program, operation.kernel.c_str(), &status);
  if (status != CL_SUCCESS) {
    throw InputError("{} has no kernel named {}, only {}", operation.file.string(),
                     quoted_text(operation.kernel), quoted_text(program.getInfo<CL_PROGRAM_KERNEL_NAMES>()));
  }
  bool fits = kernel.getInfo<CL_KERNEL_NUM_ARGS>() == types.size();
  for (cl_uint i = 0; fits && i < types.size(); ++i) {
    const bool global = kernel.getArgInfo<CL_KERNEL_ARG_ADDRESS_QUALIFIER>(i) == CL_KERNEL_ARG_ADDRESS_GLOBAL;
    fits =
        kernel.getArgInfo<CL_KERNEL_ARG_TYPE_NAME>(i) == types.at(i) && global == types.at(i).ends_with('*');
  }
  const auto group =
      kernel.getWorkGroupInfo<CL_KERNEL_COMPILE_WORK_GROUP_SIZE>(program.getInfo<CL_PROGRAM_DEVICES>().at(0));
  if (fits && group[0] == 0) return;
  throw InputError(
      "the kernel {} of {} must state no work-group size, and take (__global const float* in, __global "
      "float* out, "
      "ulong stride, uint rows, uint columns, __global const float* images, __global const float* constants)",
      quoted_text(operation.kernel), operation.file.string());
}

cl::Program build_user_kernel(const Device& device, const OperationConfig& operation) {
  cl::Program program;
  try {
    program = device.compile(read_text_file(operation.file), "-cl-std=CL1.2 -cl-kernel-arg-info");
  } catch (const DeviceError& error) {
    throw InputError("{}: {}", operation.file.string(), trimmed(error.what()));
  }
  check_signature(program, operation);
  return program;
}

/// Photon counting as an expression. Its dark image is numbered after the operands' images.
std::string photon_statements(const PhotonsConfig& photons, std::vector<OperandConfig> operands) {
  for (OperandConfig& operand : operands) operand.name.clear();
  operands.push_back({"dark", photons.dark});
  operands.push_back({"photon", "", photons.adu_per_photon});
  operands.push_back({"least", "", photons.threshold.value_or(photons.adu_per_photon / 2)});
  return translate_expression("where(x - dark < least, 0, maximum(1, floor((x - dark) / photon + 0.5)))",
                              operands);
}

}  // namespace

Operations::Operations(const Config& config, const Device& device) {
  std::vector<float> values;
  for (const OperandConfig& operand : config.operands) {
    if (operand.image.empty()) values.push_back(static_cast<float>(operand.value));
    if (!operand.image.empty()) image_roles.push_back("operand:" + operand.name);
  }
  constants = Buffer(device, values);

  std::string statements;
  bool has_floats = false;
  for (const OperationConfig& operation : config.operations) {
    if (operation.file.empty()) {
      statements += translate_expression(operation.expression, config.operands);
      continue;
    }
    if (!statements.empty() || !has_floats)
      steps.push_back({build_expression(device, std::exchange(statements, {}))});
    steps.push_back({build_user_kernel(device, operation), operation.kernel});
    has_floats = true;
  }
  if (const auto& photons = config.photon_counting) {
    if (!photons->dark.empty()) image_roles.emplace_back("photon_dark");
    statements += photon_statements(*photons, config.operands);
  }
  if (!statements.empty())
    steps.push_back({build_expression(device, statements), "", config.photon_counting.has_value()});

  for (const ScalarConfig& scalar : config.scalars) {
    scalars.push_back({build_expression(device, translate_expression(scalar.expression, config.operands)),
                       scalar.statistic});
  }
}

}  // namespace scatterd
