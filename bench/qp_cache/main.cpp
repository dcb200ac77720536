// Simulates a NIC's cache of queue pairs. README.md, in this folder, describes the model.

#include <CLI/CLI.hpp>
#include <fstream>
#include <iostream>

#include "figures.hpp"

int main(int argc, char** argv) try {
  qp_cache::Parameters parameters;
  std::string svg;
  CLI::App app("Simulates a NIC's cache of queue pairs, in jobs of 16 to 4,096 nodes.");
  const auto option = [&](const char* name, auto& value, auto least, auto most, const char* help) {
    // Not CLI::Range alone, which lets "nan" through.
    const auto is_number = [](const std::string& text) {
      return text.find_first_of("nN") == std::string::npos ? "" : "not a number";
    };
    app.add_option(name, value, help)
        ->capture_default_str()
        ->check(is_number)
        ->check(CLI::Range(least, most));
  };
  option("--cache-size", parameters.cache_size, 1, 1'000'000, "Queue pairs that the NIC caches");
  option("--hit-ns", parameters.hit_ns, 0.1, 1e6, "The NIC's time for its end of a request");
  option("--miss-ns", parameters.miss_ns, 0.0, 1e6, "What a miss adds to that");
  option("--threads", parameters.threads, 1, 1024, "Threads of a node");
  option("-k", parameters.k, 1, 16, "Preferred peers of a node");
  option("--own-share", parameters.own_share, 0.0, 1.0, "Of a node's keys, those that are its own");
  app.add_option("--svg", svg, "Also write a plot to this file");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  const std::vector<qp_cache::Row> rows = qp_cache::study(parameters);
  std::cout << "Simulated hit rate, and million requests a second that a node can start:\n\n"
            << qp_cache::table(rows);
  if (!svg.empty() && !(std::ofstream(svg) << qp_cache::plot(rows, parameters) << std::flush)) {
    throw std::runtime_error("cannot write " + svg);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "qp_cache: " << error.what() << "\n";
  return 1;
}
