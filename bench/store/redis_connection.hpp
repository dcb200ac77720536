#pragma once

#include <hiredis/hiredis.h>

#include <initializer_list>
#include <iostream>
#include <memory>
#include <thread>

#include "redis_server.hpp"

namespace farside::cli::bench {

/// A command in Redis's wire format.
inline std::string command_of(std::initializer_list<std::string_view> words) {
  std::string command = "*";
  command.append(std::to_string(words.size())).append("\r\n");
  for (const std::string_view word : words) {
    command.append("$").append(std::to_string(word.size())).append("\r\n");
    command.append(word).append("\r\n");
  }
  return command;
}

inline std::string_view text_of(const redisReply& reply) { return {reply.str, reply.len}; }

class Connection {
 public:
  explicit Connection(const RedisServer& server) {
    for (int tries = 0; !context_ || context_->err != 0; ++tries) {
      validate(tries < 1000, "redis-server did not start");
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      context_.reset(redisConnect("127.0.0.1", server.port()));
    }
    send("INFO server\r\n");
    const std::string own = "process_id:" + std::to_string(server.pid()) + "\r";
    validate(receive().find(own) != std::string_view::npos, "another server has taken the port");
  }

  void send(std::string_view commands) {
    redisAppendFormattedCommand(context_.get(), commands.data(), commands.size());
    for (int done = 0; done == 0;) {
      validate(redisBufferWrite(context_.get(), &done) == REDIS_OK, "cannot write to Redis");
    }
  }

  /// The next answer, which is good until the next call.
  const redisReply& reply() {
    void* reply = nullptr;
    validate(redisGetReply(context_.get(), &reply) == REDIS_OK, "cannot read from Redis");
    reply_.reset(static_cast<redisReply*>(reply));
    return *reply_;
  }

  /// The same for an answer that is a string.
  std::string_view receive() { return text_of(reply()); }

 private:
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_{nullptr, redisFree};
  std::unique_ptr<redisReply, void (*)(void*)> reply_{nullptr, freeReplyObject};
};

/// The `main` of a peer whose arguments are a row, its budget and the commands in a batch.
inline int redis_main(int argc, char** argv,
                      Result (*measure_row)(std::string_view, Budget, std::size_t)) {
  try {
    if (argc != 4) throw std::invalid_argument("expected the arguments ROW MILLISECONDS DEPTH");
    const Budget budget(std::stoi(argv[2]));
    std::cout << to_json(measure_row(argv[1], budget, std::stoul(argv[3]))) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    return 1;
  }
}

}  // namespace farside::cli::bench
