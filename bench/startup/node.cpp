// Joins, passes a barrier, finishes, and prints its peak resident memory in KiB.

#include <farside/farside.hpp>
#include <fstream>
#include <iostream>
#include <string>

int main() {
  const int status = farside::run(
      [](farside::Node& node) { farside::Barrier(node, "barrier").arrive_and_wait(); });
  std::ifstream figures("/proc/self/status");
  std::string word;
  while (figures >> word && word != "VmHWM:") continue;
  figures >> word;
  std::cout << word << '\n';
  return status;
}
