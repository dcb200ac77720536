// Each piece of a call is one round up the tree and down again. The way up gathers the data and
// compares the calls; the way down spreads the result and the verdict. One node computes each
// result, which is why all get the same bits.

#include "farside/objects/group.hpp"

#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <exception>

#include "farside/error.hpp"
#include "farside/objects/detail/roles.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"

namespace farside {
namespace {

constexpr std::size_t kMaxPieceBytes = std::size_t{1} << 30;

/// All that the participants' calls must agree on.
struct Signature {
  Word bytes;
  Word types;  ///< A hash of the element's, and of the operation.
  Word root;

  friend bool operator==(const Signature&, const Signature&) = default;
};

/// A word, so that a header has no padding to send.
enum class Fault : Word { kNone, kCallsDiffer, kOperationThrew };

/// The start of every message. A piece follows if the receiver needs it.
struct Header {
  Signature call;
  Rank finder = 0;  ///< The rank that met the fault,
  Rank child = 0;   ///< in the message of this one.
  Fault fault = Fault::kNone;
};

std::size_t checked_piece(std::string_view group, std::size_t bytes) {
  if (bytes == 0 || bytes > kMaxPieceBytes) {
    throw UsageError(fmt::format("piece_bytes of group \"{}\" is {}; choose from 1 to {}", group,
                                 bytes, kMaxPieceBytes));
  }
  return bytes;
}

/// How far a function lies into its executable or library, which each process loads elsewhere.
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
      detail::describe({.type = &type, .element_size = 1, .alignment = 1, .count = 1});
  return with_size.substr(0, with_size.rfind(", "));
}

/// The specification yields the root's data, or everybody's for this node to combine.
void run_specified(const Call& call, const Signature& signature, std::span<std::byte> data,
                   const std::function<void(std::span<std::byte>, std::span<std::byte>)>& combine) {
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

class Group::Round {
 public:
  Round(Group& group, const Signature& call, const Combine& combine, Bytes piece)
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
      if (is_sound() && goes_down(*parent)) load_piece(message, result_);
    }
    for (std::size_t child = tree_.children().size(); child-- > 0;) {  // the deepest first
      send(tree_.children()[child], goes_down(tree_.children()[child]));
    }
    thrown = thrown_;
    if (is_sound()) std::ranges::copy(result_, piece_.begin());
    return header_;
  }

 private:
  using Edge = detail::Tree::Edge;

  [[nodiscard]] bool is_sound() const { return header_.fault == Fault::kNone; }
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
    if (!is_sound()) return;
    const Header theirs = header_of(message);
    if (theirs.fault != Fault::kNone) {
      header_ = theirs;
    } else if (theirs.call != header_.call) {
      blame(Fault::kCallsDiffer, child);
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
      blame(Fault::kOperationThrew, child);
    }
  }

  void blame(Fault fault, const Edge& child) {
    header_.fault = fault;
    header_.finder = me_;
    header_.child = child.peer;
  }

  void send(const Edge& edge, bool with_piece) {
    std::memcpy(message_.data(), &header_, sizeof(Header));
    tree_.send(edge, number_, with_piece && is_sound() ? message_ : message_.first(sizeof(Header)));
  }

  static Header header_of(LocalSpan<std::byte> message) {
    return message.subspan(0, sizeof(Header)).as<Header>()[0].load();
  }

  static void load_piece(LocalSpan<std::byte> message, Bytes to) {
    if (!to.empty()) message.subspan(sizeof(Header), to.size()).load(to);
  }

  detail::Tree& tree_;
  Rank me_;
  const Combine& combine_;  ///< Empty in a broadcast.
  Bytes piece_;
  Word number_;
  Header header_;
  Bytes message_;  ///< Room for the header, and then `result_`.
  Bytes result_;
  Bytes operand_;
  std::exception_ptr thrown_;
};

Group::Group(Node& node, std::string_view name, const GroupOptions& options, Where where)
    : object_(node, name,
              fmt::format("Group(piece_bytes={})", checked_piece(name, options.piece_bytes)),
              options.participants, where),
      piece_bytes_(options.piece_bytes),
      tree_(object_, sizeof(Header) + piece_bytes_, where) {}

std::size_t Group::stride_of(Rank root, const Elements& data, bool reduces) const {
  if (reduces) return piece_bytes_ - piece_bytes_ % data.each;
  return std::ranges::binary_search(participants(), root) ? piece_bytes_ : 0;
}

void Group::run(Rank root, const Elements& data, const Reduction& reduction) {
  const Call& scope = *Call::current();
  const Combine& combine = reduction.combine;
  Node& node = object_.node();
  node.check_alive(participants());
  static_cast<void>(node.thread_index());  // throws a kept error now, and not in mid-round
  const detail::OneCaller::Scope alone(caller_, scope);
  interruption_.check();

  const Signature call = {.bytes = data.bytes.size(),
                          .types = hash_of(data.type, reduction.type, reduction.function),
                          .root = static_cast<Word>(root)};
  // A bad call takes part too, with no data, or this node's next one would pair with the others'.
  const std::size_t stride = stride_of(root, data, static_cast<bool>(combine));
  Bytes rest = stride == 0 ? Bytes() : data.bytes;
  Header verdict;
  std::exception_ptr thrown;
  if (scope.is_abstract()) {
    run_specified(scope, call, rest, combine);
  } else {
    try {
      do {
        const Bytes piece = rest.first(std::min(stride, rest.size()));
        verdict = Round(*this, call, combine, piece).run(thrown);
        rest = rest.subspan(piece.size());
      } while (verdict.fault == Fault::kNone && !rest.empty());
    } catch (...) {
      interruption_.record(object_);
      throw;
    }
  }

  if (thrown) std::rethrow_exception(thrown);
  if (!combine) detail::participant(object_, "root", root);
  if (stride == 0) {
    throw UsageError(
        fmt::format("group \"{}\" cannot reduce elements of {} bytes in pieces of {}; raise its "
                    "piece_bytes",
                    object_.name(), data.each, piece_bytes_));
  }
  if (verdict.fault == Fault::kOperationThrew) {
    throw UsageError(fmt::format("the operation of an all_reduce on group \"{}\" threw on rank {}",
                                 object_.name(), verdict.finder));
  }
  if (verdict.fault == Fault::kCallsDiffer) {
    throw UsageError(fmt::format(
        "ranks {} and {} made different calls on group \"{}\", where all must make the same; that "
        "of rank {} is {}, on {} x {}",
        verdict.finder, verdict.child, object_.name(), node.rank(),
        combine ? fmt::format("an all_reduce with the operation {}", name_of(*reduction.type))
                : fmt::format("a broadcast from rank {}", root),
        data.bytes.size() / data.each, data.type));
  }
}

}  // namespace farside
