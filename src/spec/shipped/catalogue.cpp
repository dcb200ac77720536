#include "spec/shipped/catalogue.hpp"

namespace farside::spec {

Cases all_cases() {
  Cases all;
  for (const auto family : {
           barrier_cases,
           lock_cases,
           ring_cases,
           variable_cases,
           atomic_cases,
           group_cases,
       }) {
    for (Case& each : family()) all.push_back(std::move(each));
  }
  return all;
}

}  // namespace farside::spec
