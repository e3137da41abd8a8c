// Mutates .pfn files and the weights inside them, and runs whatever still loads. Checksums are
// repaired, or no mutation would reach the readers behind them. Arguments: rounds, seed, files.
#include <cstring>
#include <random>

#include "check.h"
#include "fit/predictor.h"
#include "io/checksums.h"

using namespace pfnrt;

namespace {

std::mt19937_64 random_bits;

struct Span {
  size_t offset, size;
  bool holds(size_t at) const { return at >= offset && at < offset + size; }
};

void mutate(std::string& file, Span span) {
  constexpr uint64_t kEdges[] = {
      0, 1, 2, 9, 10, 101, ~0ull, 0x7fffffff, 0xffffffff, 1ull << 62, 0x7ff8ull << 48};
  const size_t at = span.offset + random_bits() % span.size;
  if (random_bits() % 2) {
    file[at] = char(file[at] ^ 1 << random_bits() % 8);
  } else {
    const size_t start = at / 4 * 4, width = random_bits() % 2 ? 4 : 8;
    const uint64_t edge = kEdges[random_bits() % std::size(kEdges)];
    std::memcpy(&file[start], &edge, std::min(width, file.size() - start));
  }
}

void repair_checksum(std::string& file, Span span) {
  const uint32_t checksum = crc32(std::string_view(file).substr(span.offset + 16, span.size - 16));
  std::memcpy(&file[span.offset + 12], &checksum, sizeof checksum);
}

bool runs(std::string file) {
  try {
    const Workers workers(1);
    const auto fit = std::make_shared<const Fit>(Fit::deserialise(Bytes(file), workers));
    std::shared_ptr<Engine> engine;
    if (fit->context) engine = native_engine(fit->context->model(), "float32");
    const Predictor predictor(fit, engine, workers);
    const size_t columns = fit->schema.columns().size();
    std::vector<float> out(fit->task.width());
    for (const double value : {1.0, -1e300, double(NAN)}) {
      const std::vector<double> row(columns, value);
      const CodedInput input(fit->schema, {row.data(), 1, columns, 0, 1});
      double mean;
      if (fit->task.is_regression()) {
        predictor.regress(input, {}, &mean);
      } else {
        predictor.probabilities(input, out.data());
        CHECK(fit->decision.choose(out) < out.size());
      }
    }
    if (predictor.monitor()) predictor.monitor()->report();
    return true;
  } catch (const std::invalid_argument&) {
    return false;
  }
}

void fuzz(const Bytes& original, size_t rounds) {
  const std::string_view bytes = original.view();
  const auto span_of = [&](const Bytes& part) {
    return Span{size_t(part.view().data() - bytes.data()), part.view().size()};
  };
  const Sections outer(kFittedFile, original);
  std::vector<Span> targets = {{0, 700}};  // the index
  for (const char* name :
       {"columns", "classes", "table", "views", "schema", "task", "mix", "decision", "summary",
        "context", "part", "encoding", "encoding.layout"}) {
    if (!outer.has(name)) continue;
    const Span whole = span_of(outer.at(name));
    targets.push_back(whole);
    targets.push_back({whole.offset, std::min<size_t>(whole.size, 400)});  // where its sizes are
  }
  std::optional<Span> weights;
  if (outer.has("weights.bin")) {
    const Sections inner(kWeightsFile, outer.at("weights.bin"));
    weights = span_of(inner.file());
    targets.insert(targets.end(), {*weights, {weights->offset, 3000}});
    for (const char* name : {"sizes", "recipe"}) targets.push_back(span_of(inner.at(name)));
  }

  size_t ran = 0;
  for (size_t round = 0; round < rounds; ++round) {
    std::string file(bytes);
    const Span target = targets[random_bits() % targets.size()];
    for (auto left = 1 + random_bits() % 3; left > 0; --left) mutate(file, target);
    if (weights && weights->holds(target.offset)) repair_checksum(file, *weights);
    repair_checksum(file, {0, file.size()});
    if (random_bits() % 50 == 0) file.resize(random_bits() % file.size());
    ran += runs(std::move(file));
  }
  std::printf("%zu of %zu mutants ran, and the rest were refused\n", ran, rounds);
  CHECK(ran > rounds / 20 && ran < rounds - rounds / 20);
}

}  // namespace

int main(int count, char** arguments) {
  CHECK(count > 3);
  random_bits.seed(std::stoul(arguments[2]));
  for (int i = 3; i < count; ++i) fuzz(read_file(arguments[i]), std::stoul(arguments[1]));
}
