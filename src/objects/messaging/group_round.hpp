#pragma once

#include <array>
#include <cstdint>
#include <exception>
#include <span>

#include "farside/objects/detail/group.hpp"

namespace farside::detail {

/// All that the participants' calls must agree on.
struct GroupSignature {
  Word bytes;
  Word types;  ///< A hash of the elements' type and of the operation.
  Word root;

  friend bool operator==(const GroupSignature&, const GroupSignature&) = default;
};

/// The start of every message. It has no padding to send.
struct GroupHeader {
  enum class Fault : std::uint32_t { kNone, kCallsDiffer, kOperationThrew };

  GroupSignature call;
  Rank finder = 0;  ///< The rank that found the fault.
  Rank other = 0;   ///< The rank whose message it was handling.
  Fault fault = Fault::kNone;
  /// Not 0 if the sender offers to combine at its end of the top edge. It says how its CPU rounds.
  std::uint32_t rounding = 0;
  /// A piece that fits goes here, so that the whole message is one cache line.
  std::array<std::byte, 16> short_piece = {};
};

/// One piece's trip up the tree and down again.
class GroupProtocol::Round {
 public:
  using Bytes = std::span<std::byte>;

  Round(GroupProtocol& group, const GroupSignature& call, const Reduction& reduction,
        std::size_t element_bytes, Bytes piece);

  /// Leaves the result in the piece, unless the header that it returns has a fault.
  const GroupHeader& run();
  /// What the operation has thrown on this node.
  [[nodiscard]] const std::exception_ptr& thrown() const { return thrown_; }

 private:
  using Edge = GroupTree::Edge;
  using Fault = GroupHeader::Fault;

  [[nodiscard]] bool is_ok() const { return header_.fault == Fault::kNone; }
  [[nodiscard]] bool reduces() const { return reduction_.combine != nullptr; }
  [[nodiscard]] bool is_below(const Edge& edge) const { return edge.peer < node_.rank(); }
  [[nodiscard]] bool crosses(const Edge& edge, bool upwards) const;

  void gather(Edge& child);
  void ask(Edge& parent);
  void answer(const Edge& child);
  void cross(Edge& top);
  void combine_at_both_ends(Edge& top);
  void combine_halves(Edge& top);
  void fold_and_leave(const Edge& top, Bytes to, const std::byte* own);

  void send(const Edge& edge, Bytes piece);
  bool receive(const Edge& edge);
  Bytes received(const Edge& edge, std::size_t size);
  void fold(const Edge& edge, Reduction::Combine combine, Bytes to, const std::byte* own,
            const std::byte* other);
  void note_fault(Fault fault, const Edge& edge);

  GroupProtocol& group_;
  Node& node_;
  const Reduction& reduction_;
  std::size_t element_bytes_;
  Bytes piece_;
  Bytes value_;    ///< Where the piece's latest value is.
  Bytes total_;    ///< Room for combined elements, which may not change the piece yet.
  Bytes operand_;  ///< Room for a piece that cannot be read where it lies.
  GroupHeader header_;
  GroupHeader theirs_;  ///< The last one received.
  std::exception_ptr thrown_;
};

}  // namespace farside::detail
