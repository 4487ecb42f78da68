// Uploads the encoded frames and makes dense frames of them.
#include "daemon/stages/decode/decoder.hpp"
#include "daemon/stages/route.hpp"

namespace scatterd {
namespace {

class DecodeStage final : public Stage {
 public:
  void enqueue(DeviceBatch& batch) const override {
    batch.frames.dense = batch.workspace.get<Decoder>().decode(batch.format, batch.slot, batch.encoded);
  }
};

}  // namespace

constinit const StageType decode_stage{
    .name = "decode",
    .gives = dense_frames,
    .make = [](PlanInputs&, const std::shared_ptr<const void>&) -> std::unique_ptr<const Stage> {
      return std::make_unique<DecodeStage>();
    }};

}  // namespace scatterd
