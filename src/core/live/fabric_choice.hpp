#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "fabric/fabric.hpp"

namespace farside::core {

using OpenFabric = std::function<std::unique_ptr<fabric::Fabric>(fabric::Control&)>;

/// The fabric that a job uses, as each node derives it from where all the nodes are.
struct FabricChoice {
  std::string name;
  std::string reason;  ///< One line for a person.
  OpenFabric open = nullptr;
  Ranks neighbours =
      {};  ///< The nodes on this node's machine, itself included, in ascending order.
  std::optional<std::uint32_t> network = {};  ///< On verbs: one that every node has a port on.
};

}  // namespace farside::core
