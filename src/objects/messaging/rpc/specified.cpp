#include "objects/messaging/rpc/specified.hpp"

#include <array>
#include <optional>
#include <vector>

#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"

namespace farside::rpc {
namespace {

class SpecifiedTransport final : public Transport {
 public:
  SpecifiedTransport(std::shared_ptr<const Object> rpc, Where where)
      : rpc_(std::move(rpc)), where_(where) {}

  [[nodiscard]] bool is_ready() const override { return perform("find").has_value(); }

  void advance(const Dispatch& dispatch) override {
    for (Word connection = 0, opened = perform("accept").value_or(0); connection < opened;
         ++connection) {
      const std::optional<Word> taken = perform("take", {connection});
      if (!taken) continue;
      const auto [caller, number, message] = spec::decode<std::array<Word, 3>>(*taken);
      const auto [procedure, request] = message_for(message);
      dispatch({static_cast<Rank>(caller), static_cast<std::uint32_t>(connection),
                static_cast<std::uint32_t>(number)},
               procedure, std::vector(request.begin(), request.end()));
    }
  }

  void answer(CallId call, Outcome outcome, ByteSpan bytes) override {
    perform("answer",
            {call.connection, call.number, word_for(static_cast<std::uint8_t>(outcome), bytes)});
  }

  void finish_answers() override { perform("finish"); }
  void discard_answers() override { perform("discard"); }
  void close() override { perform("close"); }

 private:
  // NOLINTNEXTLINE(modernize-use-nodiscard): some steps have no result
  std::optional<Word> perform(const char* step, std::initializer_list<Word> arguments = {}) const {
    return spec::perform(Call(*rpc_, step, where_), spec::rpc(), arguments).result;
  }

  std::shared_ptr<const Object> rpc_;
  Where where_;
};

}  // namespace

Word word_for(std::uint8_t kind, ByteSpan bytes) {
  std::vector<std::byte> message(bytes.begin(), bytes.end());
  message.push_back(std::byte{kind});
  return spec::word_for(message);
}

std::pair<std::uint8_t, ByteSpan> message_for(Word word) {
  const ByteSpan message = spec::bytes_for(word);
  return {std::to_integer<std::uint8_t>(message.back()), message.first(message.size() - 1)};
}

std::unique_ptr<Transport> make_specified_transport(std::shared_ptr<const Object> rpc,
                                                    Where where) {
  return std::make_unique<SpecifiedTransport>(std::move(rpc), where);
}

}  // namespace farside::rpc
