// Reads an integration, with its bins and its analysis.
#include "daemon/config/second_axis.hpp"
#include "daemon/config/section.hpp"

namespace scatterd {

NLOHMANN_JSON_SERIALIZE_ENUM(Split, {{Split::no, "no"}, {Split::bbox, "bbox"}, {Split::full, "full"}})
NLOHMANN_JSON_SERIALIZE_ENUM(ErrorModel, {{ErrorModel::none, "none"},
                                          {ErrorModel::poisson, "poisson"},
                                          {ErrorModel::azimuthal, "azimuthal"},
                                          {ErrorModel::hybrid, "hybrid"},
                                          {ErrorModel::variance, "variance"}})
NLOHMANN_JSON_SERIALIZE_ENUM(MatrixLayout, {{MatrixLayout::automatic, "auto"},
                                            {MatrixLayout::csr, "csr"},
                                            {MatrixLayout::lut, "lut"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Spacing, {{Spacing::linear, "linear"}, {Spacing::log, "log"}})
NLOHMANN_JSON_SERIALIZE_ENUM(FitModel, {{FitModel::gaussian, "gaussian"},
                                        {FitModel::lorentzian, "lorentzian"},
                                        {FitModel::pseudo_voigt, "pseudo_voigt"},
                                        {FitModel::guinier, "guinier"}})
NLOHMANN_JSON_SERIALIZE_ENUM(SimilarityTest,
                             {{SimilarityTest::cormap, "cormap"}, {SimilarityTest::chi2, "chi2"}})

inline namespace {

void read_unit(const Section& in, std::string& unit) {
  try {
    if (in.has("unit")) unit = canonical_unit(in.text("unit"));
  } catch (const InputError& error) {
    throw InputError("{}unit: {}", in.place, error.what());
  }
}

void read(const Section& in, SecondAxis& axis) {
  read_unit(in, axis.unit);
  in.value("bins", axis.bins);
  in.value("range", axis.range);
}

void read(const Section& in, Grazing& grazing) {
  in.value("incidence_deg", grazing.incidence_deg);
  in.value("tilt_deg", grazing.tilt_deg);
  in.value("sample_orientation", grazing.sample_orientation);
}

void read(const Section& in, SigmaClipConfig& clip) {
  in.value("threshold", clip.threshold);
  in.value("cycles", clip.cycles);
  in.value("chauvenet", clip.chauvenet);
}

void read(const Section& in, MedianConfig& median) {
  in.value("quantiles", median.quantiles);
}

void read(const Section& in, WindowConfig& window) {
  in.value("name", window.name);
  in.value("range", window.range);
  in.value("subtract_baseline", window.subtract_baseline);
}

void read(const Section& in, ParameterConfig& parameter) {
  in.refuse_beside("fixed", {"min", "max"});
  in.value("fixed", parameter.fixed);
  in.value("min", parameter.min);
  in.value("max", parameter.max);
}

void read(const Section& in, FitConfig& fit) {
  in.value("name", fit.name);
  in.value("model", fit.model);
  in.value("range", fit.range);
  in.section("center", fit.center);
  in.section("fwhm", fit.fwhm);
  in.section("area", fit.area);
  in.section("eta", fit.eta);
  in.value("max_qrg", fit.max_qrg);
}

void read(const Section& in, PhaseConfig& phase) {
  in.value("name", phase.name);
  in.path("cif", phase.cif);
  in.value("max_strain", phase.max_strain);
}

void read(const Section& in, BackgroundConfig& background) {
  in.refuse_beside("file", {"series"});
  background.files = in.paths("file");
  in.value("series", background.series);
  in.value("scale", background.scale);
  in.value("absolute_scale", background.absolute_scale);
  in.value("transmission", background.transmission);
  in.value("thickness", background.thickness);
  in.value("background_transmission", background.background_transmission);
}

void read(const Section& in, RejectConfig& reject) {
  in.value("test", reject.test);
  in.value("probability", reject.probability);
  in.value("range", reject.range);
}

void read(const Section& in, OutputConfig& output) {
  in.value("arrays", output.arrays);
  in.value("every", output.every);
}

void read(const Section& in, AverageConfig& average) {
  in.value("frames", average.frames);
  in.value("series", average.series);
  in.section("reject", average.reject);
}

}  // namespace

void read(const Section& in, Binning& binning) {
  in.refuse_beside("second_axis", {"azimuth_bins", "azimuth_range", "regions", "matrix"});
  in.refuse_beside("grazing", {"regions", "matrix"});
  in.value("bins", binning.bins);
  in.value("split", binning.split);
  in.value("spacing", binning.spacing);
  in.value("radial_range", binning.radial_range);
  in.value("azimuth_range", binning.azimuth_range);
  in.value("azimuth_bins", binning.azimuth_bins);
  read_unit(in, binning.unit);
  in.section("second_axis", binning.second_axis);
  in.section("grazing", binning.grazing);
  // This is the default of pyFAI's FiberIntegrator.
  if (!in.has("split") && has_fibre_axis(binning)) binning.split = Split::no;
}

void read(const Section& in, IntegrationConfig& integration) {
  in.refuse_beside("regions", {"matrix", "bins", "unit", "split", "radial_range", "azimuth_range",
                               "azimuth_bins", "spacing", "windows", "fits", "phases"});
  in.refuse_beside("matrix", {"bins", "split", "azimuth_range", "azimuth_bins", "spacing"});
  in.refuse_beside("sigma_clip", {"median"});
  // These are the defaults of pyFAI's sigma_clip_ng and medfilt1d_ng.
  if (in.has("sigma_clip")) integration.errors = ErrorModel::azimuthal;
  if (in.has("sigma_clip")) integration.binning.split = Split::no;
  if (in.has("median")) integration.binning.split = Split::full;
  read(in, integration.binning);
  in.value("name", integration.name);
  in.value("errors", integration.errors);
  in.value("empty", integration.empty);
  in.value("layout", integration.layout);
  in.value("poisson_floor", integration.poisson_floor);
  in.path("regions", integration.regions);
  in.path("matrix", integration.matrix);
  in.section("sigma_clip", integration.sigma_clip);
  in.section("median", integration.median);
  in.sections("windows", integration.windows);
  in.section("average", integration.average);
  in.section("write", integration.write);
  in.section("publish", integration.publish);
  in.section("background", integration.background);
  in.sections("fits", integration.fits);
  in.sections("phases", integration.phases);
  in.value("phase_range", integration.phase_range);
}

}  // namespace scatterd
