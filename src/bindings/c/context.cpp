#include <fmt/format.h>
#include <fmt/ranges.h>

#include "bindings/c/handles.hpp"

using namespace krait::detail::c;

const char* krait_version() { return KRAIT_VERSION; }

krait_status krait_context_create(const char* options, krait_context** context) {
  return create(context, [&] { return krait_context{krait::Context(text_or_none(options))}; });
}

krait_status krait_context_destroy(krait_context* context) {
  const std::unique_ptr<krait_context> owned(context);
  return run([&] {
    if (!owned) return;
    owned->events.clear();
    owned->context.finish();
  });
}

krait_status krait_context_cuda_device(const krait_context* context, int* number) {
  return run(
      [&] { required(number, "number") = required(context, "context").context.cuda_device(); });
}

krait_status krait_context_stream(const krait_context* context, void** stream) {
  return run([&] { required(stream, "stream") = required(context, "context").context.stream(); });
}

krait_status krait_context_set_stream(krait_context* context, void* stream) {
  return run(
      [&] { required(context, "context").context.set_stream(static_cast<CUstream_st*>(stream)); });
}

krait_status krait_context_unused_options(krait_context* context, const char** names) {
  return run([&] {
    krait_context& own = required(context, "context");
    own.text = fmt::to_string(fmt::join(own.context.options().unused(), " "));
    required(names, "names") = own.text.c_str();
  });
}

krait_status krait_context_profile(krait_context* context, krait_profile_format format,
                                   const char** report) {
  return run([&] {
    using enum krait::ProfileFormat;
    krait_context& own = required(context, "context");
    own.text = krait::profile_report(own.context, format == KRAIT_JSON ? json : text);
    required(report, "report") = own.text.c_str();
  });
}

krait_status krait_event_begin(krait_context* context, const char* name) {
  return run([&] {
    krait_context& own = required(context, "context");
    own.events.emplace_back(own.context, &required(name, "event's name"));
  });
}

krait_status krait_event_end(krait_context* context) {
  return run([&] {
    krait_context& own = required(context, "context");
    if (own.events.empty()) krait::detail::reject("an event was ended that had not begun");
    own.events.pop_back();
  });
}
