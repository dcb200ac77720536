#include "objects/stores/range/shipping.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "farside/error.hpp"
#include "farside/expect.hpp"
#include "farside/objects/detail/roles.hpp"
#include "farside/region.hpp"

namespace farside::range {
namespace {

constexpr std::size_t kMaxPieceBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxLanes = 64;

/// Announces the piece in a mailbox. One word, so it never tears.
struct Notice {
  Word turn : 16;  ///< Differs from the lane's previous one.
  Word sender : 16;
  Word lane : 7;
  Word is_last : 1;
  Word size : 24;
};

/// Says that a piece was taken and, after the last one, what the handler answered.
struct alignas(Word) Receipt {
  std::uint32_t turn;
  Shipping::Answer answer;
};

/// What the threads of a sender share about a lane.
struct alignas(64) Lane {
  Receipt receipt;
  Word is_taken;
  Word mailbox;  ///< Its number plus 1; 0 until the lane is first used.
};

/// What the daemon knows about a mailbox.
struct Inbox {
  Word turn = 0;
  Rank sender = 0;
  bool is_dropped = false;  ///< The sender died in the middle of a request.
  std::vector<std::byte> request;
};

std::string shipping_kind(std::string_view name, const ShippingOptions& options) {
  if (options.piece_bytes == 0 || options.piece_bytes > kMaxPieceBytes ||
      options.piece_bytes % sizeof(Word) != 0 || options.lanes == 0 || options.lanes > kMaxLanes) {
    throw UsageError(
        fmt::format("\"{}\" cannot have {} lanes of {} bytes; choose 1 to {} lanes, and a multiple "
                    "of 8 up to {}",
                    name, options.lanes, options.piece_bytes, kMaxLanes, kMaxPieceBytes));
  }
  return fmt::format("Shipping(host={}, max_request_bytes={}, piece_bytes={}, lanes={})",
                     options.host, options.max_request_bytes, options.piece_bytes, options.lanes);
}

}  // namespace

/// A sending thread takes a lane of its node, puts a piece and then a notice into that lane's
/// mailbox, and awaits a receipt. Only threads of one node share a lane, and they die together.
/// Mailboxes are handed out in order of first use, so the daemon polls no lane that has never sent.
class Shipping::Post {
 public:
  Post(const Object& shipping, const ShippingOptions& options, Where where)
      : node_(shipping.node()),
        host_(detail::participant(shipping, "host", options.host)),
        max_request_bytes_(options.max_request_bytes),
        piece_bytes_(options.piece_bytes),
        lanes_(shipping, "lanes", options.lanes, {}, where),
        opened_(shipping, "opened", 1, {.hosts = {host_}}, where),
        notices_(shipping, "notices", shipping.participants().size() * options.lanes,
                 {.hosts = {host_}}, where),
        pieces_(shipping, "pieces", notices_.size() * piece_bytes_, {.hosts = {host_}}, where) {}

  [[nodiscard]] std::size_t max_request_bytes() const { return max_request_bytes_; }

  Answer send(std::span<const std::byte> request) {
    const std::size_t lane = take_lane();
    const Local<Word> is_taken = lanes_.local(lane).member(&Lane::is_taken);
    try {
      const Answer answer = send_pieces(lane, request);
      is_taken.store(0);
      return answer;
    } catch (const Error&) {
      is_taken.store(0);
      throw;
    }
  }

  void serve(Daemon& daemon, const Handler& handler) {
    std::vector<Inbox> inboxes;
    std::size_t next = 0;  // the search starts behind the mailbox served last, so none starves
    std::size_t found = 0;
    Notice notice{};
    const auto one_is_new = [&] {
      const std::size_t opened = opened_.local().load();
      for (std::size_t step = 0; step < opened; ++step) {
        found = next + step < opened ? next + step : next + step - opened;
        notice = notices_.local(found).load();
        if (notice.turn != (found < inboxes.size() ? inboxes[found].turn : 0)) return true;
      }
      return false;
    };
    while (daemon.await_write(one_is_new)) {
      if (inboxes.size() <= found) inboxes.resize(found + 1);
      send_receipt(notice, take_piece(found, notice, inboxes[found], handler));
      next = found + 1;
      if (notice.is_last) drop_requests_of_the_dead(inboxes);
    }
  }

 private:
  std::size_t take_lane() {
    std::size_t lane = 0;
    const auto take_one = [&] {
      for (lane = 0; lane < lanes_.size(); ++lane) {
        if (lanes_.local(lane).member(&Lane::is_taken).compare_swap(0, 1) == 0) return true;
      }
      return false;
    };
    node_.await_write(take_one, {host_});
    return lane;
  }

  std::size_t mailbox_of(std::size_t lane) {
    const Local<Word> known = lanes_.local(lane).member(&Lane::mailbox);
    if (known.load() == 0) known.store(node_.fetch_add(opened_.on(host_), 1) + 1);
    return known.load() - 1;
  }

  Answer send_pieces(std::size_t lane, std::span<const std::byte> rest) {
    const std::size_t mailbox = mailbox_of(lane);
    const Local<Receipt> latest = lanes_.local(lane).member(&Lane::receipt);
    Receipt receipt = latest.load();
    do {
      const std::span<const std::byte> piece = rest.first(std::min(rest.size(), piece_bytes_));
      rest = rest.subspan(piece.size());
      const Notice notice = {.turn = static_cast<std::uint16_t>(receipt.turn + 1),
                             .sender = static_cast<std::uint16_t>(node_.rank()),
                             .lane = lane & 0x7f,
                             .is_last = rest.empty(),
                             .size = piece.size() & 0xff'ffff};
      {
        const Batch batch(node_);
        node_.put(pieces_.span_on(host_).subspan(mailbox * piece_bytes_, piece.size()), piece);
        node_.put(notices_.on(host_, mailbox), notice);
      }
      // Or the next piece lands on one that the daemon has not taken.
      node_.await_write([&] { return (receipt = latest.load()).turn == notice.turn; }, {host_});
    } while (!rest.empty());
    return receipt.answer;
  }

  Answer take_piece(std::size_t mailbox, Notice notice, Inbox& inbox, const Handler& handler) {
    std::vector<std::byte>& request = inbox.request;
    expect(notice.turn != inbox.turn, "each piece is taken once");
    inbox.turn = notice.turn;
    inbox.sender = static_cast<Rank>(notice.sender);
    if (inbox.is_dropped) return 0;
    request.resize(request.size() + notice.size);
    pieces_.local_span()
        .subspan(mailbox * piece_bytes_, piece_bytes_)
        .load(std::span(request).last(notice.size));
    if (!notice.is_last) return 0;
    const Answer answer = handler(request);
    request.clear();
    if (request.capacity() > piece_bytes_) request.shrink_to_fit();
    return answer;
  }

  /// Frees the pieces of requests that will never be whole.
  void drop_requests_of_the_dead(std::vector<Inbox>& inboxes) const {
    for (Inbox& inbox : inboxes) {
      if (inbox.request.empty() ||
          !std::ranges::binary_search(node_.failed_ranks(), inbox.sender)) {
        continue;
      }
      inbox = {.turn = inbox.turn, .sender = inbox.sender, .is_dropped = true, .request = {}};
    }
  }

  void send_receipt(Notice notice, Answer answer) {
    const auto sender = static_cast<Rank>(notice.sender);
    try {
      node_.put(lanes_.on(sender, notice.lane).member(&Lane::receipt),
                {static_cast<std::uint32_t>(notice.turn), answer});
    } catch (const PeerError& error) {
      if (error.rank() != sender) throw;  // a dead sender needs none
    }
  }

  Node& node_;
  Rank host_;
  std::size_t max_request_bytes_;
  std::size_t piece_bytes_;
  Region<Lane> lanes_;
  Region<Word> opened_;  ///< The mailboxes handed out so far.
  Region<Notice> notices_;
  Region<std::byte> pieces_;
};

Shipping::Shipping(Node& node, std::string_view name, const ShippingOptions& options,
                   Handler handler, Where where)
    : object_(node, name, shipping_kind(name, options), options.participants, where),
      post_(std::make_shared<Post>(object_, options, where)) {
  if (node.rank() != options.host) return;
  node.spawn_daemon(
      object_,
      [post = post_, handler = std::move(handler)](Daemon& daemon) {
        post->serve(daemon, handler);
      },
      where);
}

Shipping::~Shipping() = default;

Shipping::Answer Shipping::send(std::span<const std::byte> request, Where where) {
  const Call call(object_, "send", where, {request.size()});
  if (request.size() > post_->max_request_bytes()) {
    throw UsageError(fmt::format("a request of {} bytes is too long for \"{}\", which takes {}",
                                 request.size(), object_.name(), post_->max_request_bytes()));
  }
  return call.returns(post_->send(request));
}

}  // namespace farside::range
