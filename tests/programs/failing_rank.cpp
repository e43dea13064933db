// The last ranks fail while the others wait for them in a norm.

#include <iostream>
#include <stdexcept>
#include <string>

#include <krait/krait.hpp>

int main(int argc, char** argv) {
  return krait::run_program(argc, argv, [](const krait::Context& context) {
    const int first_to_fail = context.options().integer("-failing_from", 0, "The first such rank");
    const bool returns = context.options().flag("-returns", false, "Return 2, and don't throw");
    const krait::Vector x(krait::RowLayout(context, 9), 1.0);
    if (context.rank() < first_to_fail) return x.norm() > 0 ? 0 : 1;

    const std::string message = "gave up on rank " + std::to_string(context.rank());
    if (!returns) throw std::runtime_error(message);
    std::cerr << message << '\n';
    return 2;
  });
}
