// Names and dimensions are those of pyFAI 2026.9, since PONI files are calibrated against them.
#include "daemon/calibration/geometry/models.hpp"

#include <algorithm>
#include <string>

#include "proto/text.hpp"

namespace scatterd {
namespace {

constexpr Family plain(double pixel_um, Trait trait = Trait::none) {
  return {{pixel_um, pixel_um}, {}, trait};
}

constexpr Family tiled(double pixel_um, Tiling rows, Tiling columns, Trait trait = Trait::none) {
  return {{pixel_um, pixel_um}, {rows, columns}, trait};
}

constexpr Family pilatus = tiled(172, {195, 17}, {487, 7});
constexpr Family pilatus_cdte = tiled(172, {195, 17}, {487, 7, 3});
constexpr Family pilatus4 = tiled(150, {255, 20}, {513, 7});
constexpr Family pilatus4_cdte = tiled(150, {255, 20}, {513, 7, 1});
constexpr Family eiger = tiled(75, {514, 37}, {1030, 10});
constexpr Family eiger2 = tiled(75, {512, 38}, {1028, 12});
constexpr Family eiger2_cdte = tiled(75, {512, 38}, {1028, 12, 2});
constexpr Family jungfrau = tiled(75, {514, 36}, {1030, 8});
constexpr Family medipix = tiled(55, {256, 4}, {256, 4});
constexpr Family lambda_quads = tiled(55, {516, 6}, {516, 6});
constexpr Family mar345_fine = plain(100, Trait::round), mar345_coarse = plain(150, Trait::round);
constexpr std::string_view mar345 = "Mar345|Mar3450";

constexpr auto models = std::to_array<Model>({
    {"Pilatus100k", pilatus, {195, 487}},
    {"Pilatus200k", pilatus, {407, 487}},
    {"Pilatus300k", pilatus, {619, 487}},
    {"Pilatus300kw", pilatus, {195, 1475}},
    {"Pilatus900k", pilatus, {619, 1475}},
    {"Pilatus1M", pilatus, {1043, 981}},
    {"Pilatus2M", pilatus, {1679, 1475}},
    {"Pilatus6M", pilatus, {2527, 2463}},
    {"PilatusCdTe300k", pilatus_cdte, {619, 487}},
    {"PilatusCdTe300kw", pilatus_cdte, {195, 1475}},
    {"PilatusCdTe900kw", pilatus_cdte, {195, 4439}},
    {"PilatusCdTe1M", pilatus_cdte, {1043, 981}},
    {"PilatusCdTe2M", pilatus_cdte, {1679, 1475}},
    {"Pilatus4_260k", pilatus4, {530, 513}},
    {"Pilatus4_260kw", pilatus4, {255, 1033}},
    {"Pilatus4_1M", pilatus4, {1080, 1033}},
    {"Pilatus4_2M", pilatus4, {1630, 1553}},
    {"Pilatus4_4M", pilatus4, {2180, 2073}},
    {"Pilatus4_CdTe_260k", pilatus4_cdte, {530, 513}},
    {"Pilatus4_CdTe_260kw", pilatus4_cdte, {255, 1033}},
    {"Pilatus4_CdTe_1M", pilatus4_cdte, {1080, 1033}},
    {"Pilatus4_CdTe_2M", pilatus4_cdte, {1630, 1553}},
    {"Pilatus4_CdTe_4M", pilatus4_cdte, {2180, 2073}},
    {"Eiger500k", eiger, {514, 1030}},
    {"Eiger1M", eiger, {1065, 1030}},
    {"Eiger4M", eiger, {2167, 2070}},
    {"Eiger9M", eiger, {3269, 3110}},
    {"Eiger16M", eiger, {4371, 4150}},
    {"Eiger2_250k", eiger2, {512, 512}},
    {"Eiger2_500k", eiger2, {512, 1028}},
    {"Eiger2_1M", eiger2, {1062, 1028}},
    {"Eiger2_1MW", eiger2, {512, 2068}},
    {"Eiger2_2MW", eiger2, {512, 4148}},
    {"Eiger2_4M", eiger2, {2162, 2068}},
    {"Eiger2_9M", eiger2, {3262, 3108}},
    {"Eiger2_16M", eiger2, {4362, 4148}},
    {"Eiger2CdTe_500k", eiger2_cdte, {512, 1028}},
    {"Eiger2CdTe_1M", eiger2_cdte, {1062, 1028}},
    {"Eiger2CdTe_1MW", eiger2_cdte, {512, 2068}},
    {"Eiger2CdTe_2MW", eiger2_cdte, {512, 4148}},
    {"Eiger2CdTe_4M", eiger2_cdte, {2162, 2068}},
    {"Eiger2CdTe_9M", eiger2_cdte, {3262, 3108}},
    {"Eiger2CdTe_16M", eiger2_cdte, {4362, 4148}},
    {"Mythen|Mythen 1280", {{8000, 50}}, {1, 1280}},
    {"Jungfrau|Jungfrau 500k", tiled(75, {256}, {256}, Trait::wide_borders), {512, 1024}},
    {"Jungfrau1M", jungfrau, {1064, 1030}},
    {"Jungfrau4M", jungfrau, {2164, 2068}},
    {"Maxipix|Maxipix 1x1", medipix, {256, 256}},
    {"Maxipix2x2", medipix, {516, 516}},
    {"Maxipix5x1", medipix, {256, 1296}},
    {"Lambda60k", medipix, {256, 256}},
    {"Lambda250k", medipix, {516, 516}},
    {"Lambda750k", medipix, {516, 1556}},
    {"Lambda750k", lambda_quads, {516, 1554}},  // The sizes of 1554 are those of other pyFAI releases.
    {"Lambda2M", medipix, {1556, 1556}},
    {"Lambda2M", lambda_quads, {1554, 1554}},
    {"Lambda7M5|Lambda 7.5M", medipix, {2596, 2596}},
    {"Lambda9M", plain(55), {3868, 3227}},
    {"Lambda10M", medipix, {2596, 4676}},
    {"Perkin|Perkin detector|Perkin Elmer", plain(100), {4096, 4096}, 2},
    {"Pixium|Pixium 4700|Pixium 4700 detector|Thales Electronics", plain(154), {1910, 2480}, 2},
    {"Dexela2923", plain(75), {3888, 3072}},
    {"FReLoN", plain(50, Trait::tapered), {2048, 2048}},
    {"Fairchild|Condor|Fairchild Condor 486:90", plain(15), {4096, 4096}},
    {"Titan|Titan 2k x 2k|OXD Titan|Agilent Titan", plain(60), {2048, 2048}},
    {"Apex2|ApexII|Bruker", plain(120), {1024, 1024}},
    {"Basler|aca1300", plain(3.75), {966, 1296}},
    {"RaspberryPi5M|Picam v1", plain(1.4), {1944, 2592}},
    {"RaspberryPi8M|Picam v2", plain(1.12), {2464, 3280}},
    {"RaspberryPi12M|Picam HQ", plain(1.55), {3040, 4056}},
    {"ADSC_Q210|Quantum 210", plain(51), {4096, 4096}},
    {"ADSC_Q315|Quantum 315", plain(51), {6144, 6144}},
    {"HF_130K", plain(150), {256, 512}},
    {"HF_262k", plain(150), {512, 512}},
    {"HF_1M", plain(150), {1024, 1024}},
    {"HF_2M|HF-2.4M", plain(150), {1536, 1536}},
    {"HF_4M", plain(150), {2048, 2048}},
    {"HF_9M|HF-9.4M", plain(150), {3072, 3072}},
    {"Rayonix133|MAR133", plain(32, Trait::round), {4096, 4096}, 2},
    {"RayonixSx165|MAR165", plain(39.5, Trait::round), {4096, 4096}},
    {"RayonixSx200", plain(48), {4096, 4096}},
    {"RayonixSx30hs", plain(15.625), {1920, 1920}},
    {"RayonixSx85hs", plain(44.2708), {1920, 1920}},
    {"RayonixLx170|RayonixLX170HS", plain(44.2708), {1920, 3840}},
    {"RayonixLx255|RayonixLX255HS|RayonixLX225HS", plain(44.2708), {1920, 5760}},
    {"RayonixMx170|RayonixMX170HS", plain(44.2708), {3840, 3840}},
    {"RayonixMx225|MAR225", plain(36.621), {6144, 6144}, 2},
    {"RayonixMx225hs", plain(39.0625), {5760, 5760}, 2},
    {"RayonixMx300|MAR300", plain(36.621), {8192, 8192}, 2},
    {"RayonixMx300hs", plain(39.0625), {7680, 7680}, 2},
    {"RayonixMx325", plain(39.673), {8192, 8192}, 2},
    {"RayonixMx340hs", plain(44.27085), {7680, 7680}, 2},
    {"RayonixMx425hs", plain(44.2708), {9600, 9600}},
    {"Mar555", plain(139), {3072, 2560}},
    {mar345, mar345_fine, {3450, 3450}},
    {mar345, mar345_fine, {3000, 3000}},
    {mar345, mar345_fine, {2400, 2400}},
    {mar345, mar345_fine, {1800, 1800}},
    {mar345, mar345_coarse, {2300, 2300}},
    {mar345, mar345_coarse, {2000, 2000}},
    {mar345, mar345_coarse, {1600, 1600}},
    {mar345, mar345_coarse, {1200, 1200}},
});

/// Drops what differs between the spellings of a name: case, separators, and where "CdTe" stands.
std::string key_of(std::string_view name) {
  std::string key = lowercase(name);
  std::erase_if(key, [](char c) { return c == ' ' || c == '\t' || c == '_' || c == '-'; });
  constexpr std::string_view cdte = "cdte";
  if (const std::size_t at = key.find(cdte); at != std::string::npos) key.erase(at, cdte.size()) += cdte;
  return key;
}

bool has_name(std::string_view names, const std::string& key) {
  const std::size_t bar = names.find('|');
  return key_of(names.substr(0, bar)) == key ||
         (bar != std::string_view::npos && has_name(names.substr(bar + 1), key));
}

}  // namespace

bool Tiling::is_dead(std::uint32_t index) const {
  if (module == 0) return false;
  const std::uint32_t within = index % (module + gap);
  const std::uint32_t seam_start = module / 2 - seam / 2;
  return within >= module || (within >= seam_start && within < seam_start + seam);
}

std::vector<Model> models_named(std::string_view name) {
  const std::string key = key_of(name);
  std::vector<Model> found;
  std::ranges::copy_if(models, std::back_inserter(found),
                       [&](const Model& model) { return has_name(model.names, key); });
  return found;
}

}  // namespace scatterd
