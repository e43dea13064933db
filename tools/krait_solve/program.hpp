#pragma once

#include <krait/context.hpp>

/// The whole of krait-solve. Returns its exit status.
int solve_from_files(const krait::Context& context);
