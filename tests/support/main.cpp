#include <array>

#include <gmock/gmock.h>

#include <krait/context.hpp>

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  const std::array command{"tests", "-device", "cpu", "-options_left", "off"};
  const krait::Context starts_mpi(command.size(), command.data());
  return RUN_ALL_TESTS();
}
