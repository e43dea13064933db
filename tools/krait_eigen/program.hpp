#pragma once

#include <krait/context.hpp>

/// The whole of krait-eigen. Returns its exit status.
int find_eigenpairs_from_files(const krait::Context& context);
