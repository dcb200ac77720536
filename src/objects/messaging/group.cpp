// A Group's calls: it checks them, cuts them into pieces and says what went wrong.

#include "farside/objects/group.hpp"

#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <exception>

#include "farside/error.hpp"
#include "farside/objects/detail/arguments.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"
#include "objects/messaging/group_round.hpp"

namespace farside {
namespace detail {
namespace {

constexpr std::size_t kMaxPieceBytes = std::size_t{1} << 30;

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

std::string name_of(const std::type_info& type) {
  const std::string with_size =
      describe({.type = &type, .element_size = 1, .alignment = 1, .count = 1});
  return with_size.substr(0, with_size.rfind(", "));
}

/// The specification yields the root's data, or everybody's for this node to combine.
void run_abstractly(const Call& call, const GroupSignature& signature, std::span<std::byte> data,
                    const Reduction& reduction) {
  const Word result =
      spec::perform(call, spec::group(),
                    {spec::encode(signature), spec::encode_bytes(data), signature.root})
          .value();
  if (reduction.combine == nullptr) return spec::decode_bytes(result, data);

  std::vector<Word> operands(call.object().participants().size());
  spec::decode_bytes(result, std::as_writable_bytes(std::span(operands)));
  std::vector<std::byte> total(data.size());
  std::vector<std::byte> operand(data.size());
  spec::decode_bytes(operands.front(), total);
  for (const Word word : std::span(operands).subspan(1)) {
    spec::decode_bytes(word, operand);
    reduction.combine(reduction.operation, total, total.data(), operand.data());
  }
  std::ranges::copy(total, data.begin());
}

}  // namespace

GroupProtocol::GroupProtocol(const Object& object, std::size_t piece_bytes, Where where)
    : object_(object),
      piece_bytes_(piece_bytes),
      tree_(object, piece_bytes, where),
      // On a network a get takes longer than a put. The checker checks the subtler way.
      fetches_results_(object.node().fabric() != "ofi" && object.node().fabric() != "verbs") {}

Word GroupProtocol::hash_of(const Reduction& reduction) {
  if (reduction.type == nullptr) return 0;
  if (reduction.type != last_hashed_.type || reduction.function != last_hashed_.function) {
    last_hashed_ = reduction;
    last_hash_ = 3 * std::hash<std::string_view>()(reduction.type->name()) +
                 offset_in_module(reduction.function);
  }
  return last_hash_;
}

std::size_t GroupProtocol::stride_of(Rank root, const GroupElements& data, bool reduces) const {
  if (reduces) return piece_bytes_ - piece_bytes_ % data.element_bytes;
  return std::ranges::binary_search(object_.participants(), root) ? piece_bytes_ : 0;
}

void GroupProtocol::run(const Call& call, Rank root, const GroupElements& data,
                        const Reduction& reduction) {
  using Fault = GroupHeader::Fault;
  const bool reduces = reduction.combine != nullptr;
  Node& node = object_.node();
  node.check_alive(object_.participants());
  static_cast<void>(node.thread_index());  // throws a kept error now, and not in mid-round
  const OneCaller::Scope alone(caller_, call);
  abandoned_.throw_if_any();

  const GroupSignature signature = {.bytes = data.bytes.size(),
                                    .types = data.type_hash + hash_of(reduction),
                                    .root = static_cast<Word>(root)};
  // A bad call takes part too, with no data, or the nodes' later calls would be out of step.
  const std::size_t stride = stride_of(root, data, reduces);
  std::span<std::byte> rest = data.bytes.first(stride == 0 ? 0 : data.bytes.size());
  GroupHeader outcome;
  std::exception_ptr thrown;
  if (call.is_abstract()) {
    run_abstractly(call, signature, rest, reduction);
  } else {
    try {
      do {
        const std::span<std::byte> piece = rest.first(std::min(stride, rest.size()));
        Round round(*this, signature, reduction, data.element_bytes, piece);
        outcome = round.run();
        if (round.thrown()) thrown = round.thrown();
        rest = rest.subspan(piece.size());
      } while (outcome.fault == Fault::kNone && !rest.empty());
    } catch (...) {
      abandoned_.record(object_);
      throw;
    }
  }

  if (thrown) std::rethrow_exception(thrown);
  if (!reduces) checked_participant(object_, "root", root);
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
        std::min(outcome.finder, outcome.other), std::max(outcome.finder, outcome.other),
        object_.name(), node.rank(),
        reduces ? fmt::format("an all_reduce with the operation {}", name_of(*reduction.type))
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
