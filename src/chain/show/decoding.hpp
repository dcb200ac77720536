#pragma once

// The disassembler's first step: it finds the requests in an image, and which of them edits which.

#include <optional>
#include <string>
#include <vector>

#include "chain/compile/compiled.hpp"

namespace farside::chain::show {

/// A request or a RECV, where it lies in an image.
struct DecodedRequest {
  std::uint32_t queue = 0;
  std::uint32_t entry = 0;  ///< In its ring.
  std::uint64_t offset = 0;
  bool is_receive = false;
  bool is_guarded = false;  ///< Posted as a NOP; `request` is what it is once turned on.
  const DebugInfo::Request* note = nullptr;
  std::vector<std::byte> bytes{};
  std::optional<wqe::Request> request{};  ///< None if it is malformed. A RECV has only `data`.

  [[nodiscard]] bool is(wqe::Opcode opcode) const { return request && request->opcode == opcode; }
};

/// One request's write into the bytes of another.
struct Edit {
  std::size_t editor;
  std::size_t target;
  std::size_t first;  ///< Bytes of the target.
  std::size_t last;
};

/// What an image's bytes say before the first call. Requests go by their place in `requests()`.
class DecodedImage {
 public:
  /// Byte `at` of a request.
  struct RequestByte {
    std::size_t request;
    std::size_t at;
  };

  /// `compiled` must outlive it.
  explicit DecodedImage(const Compiled& compiled);

  /// By queue, and in the order of each ring.
  [[nodiscard]] const std::vector<DecodedRequest>& requests() const { return requests_; }
  /// By editor.
  [[nodiscard]] const std::vector<Edit>& edits() const { return edits_; }

  /// Where an address lies in the image's memory, if it does.
  [[nodiscard]] std::optional<std::uint64_t> offset_of(wqe::Remote place) const;
  [[nodiscard]] std::optional<RequestByte> request_byte_at(std::uint64_t offset) const;

  /// Whether any request writes one of `size` bytes from `position`.
  [[nodiscard]] bool is_edited(RequestByte position, std::size_t size) const;

 private:
  void read_queue(std::uint32_t number);
  void annotate(const DebugInfo::Request& note);
  void find_edits(std::size_t editor);

  const Image& image_;
  std::vector<DecodedRequest> requests_;
  std::vector<std::optional<RequestByte>> blocks_;  ///< The first byte of each block of the memory.
  std::vector<Edit> edits_;
  std::vector<std::vector<bool>> is_edited_;
};

/// Where a request's first data segment starts.
[[nodiscard]] std::size_t data_start(const DecodedRequest& decoded);

/// The field that holds byte `at`: "opcode", "data1.length".
[[nodiscard]] std::string field_at(const DecodedRequest& decoded, std::size_t at);

}  // namespace farside::chain::show
