#include "c_api/handles.h"

#include <cstdio>
#include <cstring>

using namespace pfnrt;
using namespace pfnrt::c_api;

namespace {

thread_local char last_error[1024];  // not a string, so that reporting cannot run out of memory

// Windows would read a plain string in the user's code page.
std::filesystem::path given_path(const char* utf8, const char* name) {
  const std::string_view bytes = given(utf8, name);
  return std::u8string(bytes.begin(), bytes.end());
}

}  // namespace

pfnrt_status c_api::report_exception() noexcept {
  const auto report = [](pfnrt_status status, const std::exception& error) {
    std::snprintf(last_error, sizeof last_error, "%s", error.what());
    return status;
  };
  try {
    throw;
  } catch (const DamagedFile& error) {
    return report(PFNRT_DAMAGED_FILE, error);
  } catch (const OverLimit& error) {
    return report(PFNRT_OVER_LIMIT, error);
  } catch (const std::invalid_argument& error) {
    return report(PFNRT_INVALID_ARGUMENT, error);
  } catch (const std::filesystem::filesystem_error& error) {
    return report(PFNRT_IO_ERROR, error);
  } catch (const std::bad_alloc& error) {
    return report(PFNRT_OUT_OF_MEMORY, error);
  } catch (const std::exception& error) {
    return report(PFNRT_INTERNAL_ERROR, error);
  }
}

const char* pfnrt_version() { return PFNRT_VERSION; }

const char* pfnrt_last_error() { return last_error; }

pfnrt_options c_api::complete(const pfnrt_options* given_options) {
  pfnrt_options options = PFNRT_DEFAULT_OPTIONS;
  if (!given_options) return options;
  uint32_t size;
  std::memcpy(&size, given_options, sizeof size);
  if (size != sizeof options && size != offsetof(pfnrt_options, on_unseen))
    fail("Start the options from PFNRT_DEFAULT_OPTIONS");
  std::memcpy(&options, given_options, size);
  if (options.precision > PFNRT_INT8) fail("The precision ", options.precision, " is unknown");
  if (options.on_unseen > PFNRT_UNSEEN_ERROR) fail("on_unseen ", options.on_unseen, " is unknown");
  return options;
}

pfnrt_classifier* c_api::start(Fit fit, const pfnrt_options& options) {
  constexpr const char* kPrecisions[] = {"float32", "float16", "bfloat16", "int8"};
  std::shared_ptr<Engine> engine;
  if (fit.context) engine = native_engine(fit.context->model(), kPrecisions[options.precision]);
  const size_t columns = fit.schema.columns().size();
  return new pfnrt_classifier{
      {std::make_shared<const Fit>(std::move(fit)), engine, Workers(options.threads)},
      options.on_unseen == PFNRT_UNSEEN_ERROR,
      std::vector<std::atomic<uint64_t>>(columns)};
}

pfnrt_status pfnrt_model_load(const char* folder, pfnrt_model** model) {
  return guarded([&] {
    *given(model, "model") = nullptr;
    const auto loaded = Model::load(given_path(folder, "folder"));
    recipe_of(*loaded);
    *model = new pfnrt_model{loaded};
  });
}

void pfnrt_model_free(pfnrt_model* model) { delete model; }

pfnrt_status pfnrt_save(const pfnrt_classifier* classifier, const char* path) {
  return guarded(
      [&] { given(classifier, "classifier")->predictor.save(given_path(path, "path")); });
}

pfnrt_status pfnrt_load(const char* path, const pfnrt_options* options,
                        pfnrt_classifier** classifier) {
  return guarded([&] {
    *given(classifier, "classifier") = nullptr;
    const pfnrt_options chosen = complete(options);
    Fit fit = Fit::load(given_path(path, "path"), Workers(chosen.threads));
    *classifier = start(std::move(fit), chosen);
  });
}

void pfnrt_classifier_free(pfnrt_classifier* classifier) { delete classifier; }
