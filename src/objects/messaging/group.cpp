// Each piece of a call is one round up the tree and down again. The way up gathers the data and
// compares the calls; the way down spreads the result, or the fault. One node computes each
// result, which is why all get the same bits.

#include "farside/objects/group.hpp"

#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <exception>

#include "farside/error.hpp"
#include "farside/objects/detail/arguments.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"

namespace farside {
namespace detail {
namespace {

constexpr std::size_t kMaxPieceBytes = std::size_t{1} << 30;

/// All that the participants' calls must agree on.
struct Signature {
  Word bytes;
  Word types;  ///< A hash of the elements' type and of the operation.
  Word root;

  friend bool operator==(const Signature&, const Signature&) = default;
};

/// It takes a whole word, so that a Header has no padding to send.
enum class Fault : Word { kNone, kCallsDiffer, kOperationThrew };

/// The start of every message. A piece follows if the receiver needs it.
struct Header {
  Signature call;
  Rank finder = 0;  ///< The rank that found the fault.
  Rank child = 0;   ///< The child whose message it was handling.
  Fault fault = Fault::kNone;
};

std::string group_kind(std::string_view name, std::size_t piece_bytes) {
  check_option(name, "piece_bytes", piece_bytes, 1, kMaxPieceBytes);
  return fmt::format("Group(piece_bytes={})", piece_bytes);
}

/// A function's offset in its executable or library. Unlike its address, all processes agree on it.
Word offset_in_module(std::uintptr_t function) {
  const auto subtract_base = [](dl_phdr_info* module, std::size_t /*size*/, void* argument) {
    std::uintptr_t& address = *static_cast<std::uintptr_t*>(argument);
    const std::uintptr_t offset = address - module->dlpi_addr;
    for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || offset - segment.p_vaddr >= segment.p_memsz) continue;
      address = offset;
      return 1;
    }
    return 0;
  };
  return function != 0 && dl_iterate_phdr(subtract_base, &function) != 0 ? function : 0;
}

Word hash_of(std::string_view element, const std::type_info* operation, std::uintptr_t function) {
  const std::hash<std::string_view> hash;
  if (operation == nullptr) return hash(element);
  return hash(element) + 3 * hash(operation->name()) + offset_in_module(function);
}

std::string name_of(const std::type_info& type) {
  const std::string with_size =
      describe({.type = &type, .element_size = 1, .alignment = 1, .count = 1});
  return with_size.substr(0, with_size.rfind(", "));
}

/// The specification yields the root's data, or everybody's for this node to combine.
void run_abstractly(const Call& call, const Signature& signature, std::span<std::byte> data,
                    const Reduction::Combine& combine) {
  const Word result =
      spec::perform(call, spec::group(),
                    {spec::encode(signature), spec::encode_bytes(data), signature.root})
          .value();
  if (!combine) return spec::decode_bytes(result, data);

  std::vector<Word> operands(call.object().participants().size());
  spec::decode_bytes(result, std::as_writable_bytes(std::span(operands)));
  std::vector<std::byte> total(data.size());
  std::vector<std::byte> operand(data.size());
  spec::decode_bytes(operands.front(), total);
  for (const Word word : std::span(operands).subspan(1)) {
    spec::decode_bytes(word, operand);
    combine(total, operand);
  }
  std::ranges::copy(total, data.begin());
}

}  // namespace

/// One piece's trip up the tree and down again.
class GroupProtocol::Round {
 public:
  using Bytes = std::span<std::byte>;

  Round(GroupProtocol& group, const Signature& call, const Reduction::Combine& combine, Bytes piece)
      : tree_(group.tree_),
        me_(group.object_.node().rank()),
        combine_(combine),
        piece_(piece),
        number_(tree_.next_round()),
        header_{.call = call} {
    std::vector<std::byte>& scratch = group.scratch_;
    scratch.resize(std::max(scratch.size(), sizeof(Header) + 2 * piece.size()));
    message_ = Bytes(scratch).first(sizeof(Header) + piece.size());
    result_ = message_.subspan(sizeof(Header));
    operand_ = Bytes(scratch).subspan(message_.size(), piece.size());
  }

  /// Leaves the result in the piece, unless the header that it returns has a fault. What the
  /// operation throws here goes to `thrown`.
  Header run(std::exception_ptr& thrown) {
    std::ranges::copy(piece_, result_.begin());
    for (const Edge& child : tree_.children()) gather(child);
    if (const std::optional<Edge>& parent = tree_.parent()) {
      send(*parent, goes_up(*parent));
      const LocalSpan<std::byte> message = tree_.receive(*parent, number_);
      header_ = header_of(message);
      if (is_ok() && goes_down(*parent)) load_piece(message, result_);
    }
    for (std::size_t child = tree_.children().size(); child-- > 0;) {  // the deepest first
      send(tree_.children()[child], goes_down(tree_.children()[child]));
    }
    thrown = thrown_;
    if (is_ok()) std::ranges::copy(result_, piece_.begin());
    return header_;
  }

 private:
  using Edge = GroupTree::Edge;

  [[nodiscard]] bool is_ok() const { return header_.fault == Fault::kNone; }
  [[nodiscard]] Rank root() const { return static_cast<Rank>(header_.call.root); }

  // A broadcast crosses each edge once, away from its root.
  [[nodiscard]] bool goes_up(const Edge& edge) const {
    return combine_ || edge.leads_down_to(root());
  }
  [[nodiscard]] bool goes_down(const Edge& edge) const {
    return combine_ || !edge.leads_down_to(root());
  }

  void gather(const Edge& child) {
    const LocalSpan<std::byte> message = tree_.receive(child, number_);
    if (!is_ok()) return;
    const Header theirs = header_of(message);
    if (theirs.fault != Fault::kNone) {
      header_ = theirs;
    } else if (theirs.call != header_.call) {
      note_fault(Fault::kCallsDiffer, child);
    } else if (combine_) {
      load_piece(message, operand_);
      fold(child);
    } else if (goes_up(child)) {
      load_piece(message, result_);
    }
  }

  /// The round goes on if the operation throws, or the others would wait for ever.
  void fold(const Edge& child) {
    try {
      combine_(result_, operand_);
    } catch (...) {
      thrown_ = std::current_exception();
      note_fault(Fault::kOperationThrew, child);
    }
  }

  void note_fault(Fault fault, const Edge& child) {
    header_.fault = fault;
    header_.finder = me_;
    header_.child = child.peer;
  }

  void send(const Edge& edge, bool with_piece) {
    std::memcpy(message_.data(), &header_, sizeof(Header));
    tree_.send(edge, number_, with_piece && is_ok() ? message_ : message_.first(sizeof(Header)));
  }

  static Header header_of(LocalSpan<std::byte> message) {
    return message.subspan(0, sizeof(Header)).as<Header>()[0].load();
  }

  static void load_piece(LocalSpan<std::byte> message, Bytes to) {
    if (!to.empty()) message.subspan(sizeof(Header), to.size()).load(to);
  }

  GroupTree& tree_;
  Rank me_;
  const Reduction::Combine& combine_;  ///< Empty in a broadcast.
  Bytes piece_;
  Word number_;
  Header header_;
  Bytes message_;  ///< Room for the header, and then `result_`.
  Bytes result_;
  Bytes operand_;
  std::exception_ptr thrown_;
};

GroupProtocol::GroupProtocol(const Object& object, std::size_t piece_bytes, Where where)
    : object_(object),
      piece_bytes_(piece_bytes),
      tree_(object, sizeof(Header) + piece_bytes, where) {}

std::size_t GroupProtocol::stride_of(Rank root, const GroupElements& data, bool reduces) const {
  if (reduces) return piece_bytes_ - piece_bytes_ % data.element_bytes;
  return std::ranges::binary_search(object_.participants(), root) ? piece_bytes_ : 0;
}

void GroupProtocol::run(const Call& call, Rank root, const GroupElements& data,
                        const Reduction& reduction) {
  const Reduction::Combine& combine = reduction.combine;
  Node& node = object_.node();
  node.check_alive(object_.participants());
  static_cast<void>(node.thread_index());  // throws a kept error now, and not in mid-round
  const OneCaller::Scope alone(caller_, call);
  abandoned_.throw_if_any();

  const Signature signature = {.bytes = data.bytes.size(),
                               .types = hash_of(data.type, reduction.type, reduction.function),
                               .root = static_cast<Word>(root)};
  // A bad call takes part too, with no data, or the nodes' later calls would be out of step.
  const std::size_t stride = stride_of(root, data, static_cast<bool>(combine));
  std::span<std::byte> rest = data.bytes.first(stride == 0 ? 0 : data.bytes.size());
  Header outcome;
  std::exception_ptr thrown;
  if (call.is_abstract()) {
    run_abstractly(call, signature, rest, combine);
  } else {
    try {
      do {
        const std::span<std::byte> piece = rest.first(std::min(stride, rest.size()));
        outcome = Round(*this, signature, combine, piece).run(thrown);
        rest = rest.subspan(piece.size());
      } while (outcome.fault == Fault::kNone && !rest.empty());
    } catch (...) {
      abandoned_.record(object_);
      throw;
    }
  }

  if (thrown) std::rethrow_exception(thrown);
  if (!combine) checked_participant(object_, "root", root);
  if (stride == 0) {
    throw UsageError(
        fmt::format("group \"{}\" cannot reduce elements of {} bytes in pieces of {}; raise its "
                    "piece_bytes",
                    object_.name(), data.element_bytes, piece_bytes_));
  }
  if (outcome.fault == Fault::kOperationThrew) {
    throw UsageError(fmt::format("the operation of an all_reduce on group \"{}\" threw on rank {}",
                                 object_.name(), outcome.finder));
  }
  if (outcome.fault == Fault::kCallsDiffer) {
    throw UsageError(fmt::format(
        "ranks {} and {} made different calls on group \"{}\", where all must make the same; that "
        "of rank {} is {}, on {} x {}",
        outcome.finder, outcome.child, object_.name(), node.rank(),
        combine ? fmt::format("an all_reduce with the operation {}", name_of(*reduction.type))
                : fmt::format("a broadcast from rank {}", root),
        data.bytes.size() / data.element_bytes, data.type));
  }
}

}  // namespace detail

Group::Group(Node& node, std::string_view name, const GroupOptions& options, Where where)
    : object_(node, name, detail::group_kind(name, options.piece_bytes), options.participants,
              where),
      protocol_(object_, options.piece_bytes, where) {}

}  // namespace farside
