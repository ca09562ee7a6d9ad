// Prints the address of a test CDS, and serves until standard input closes.
#include <iostream>

#include "tests/support/cds_server.h"

int main() {
  const dart::test::CdsServer server;
  std::cout << server.url() << '\n' << std::flush;
  std::cin.get();
}
