#include <variant>

#include "chain/source/script.hpp"

namespace farside::chain::script {
namespace {

class Transcriber {
 public:
  Transcriber(const Script& script, Builder& builder) : builder_(builder) {
    for (std::size_t index = 0; index < script.stores.size(); ++index) {
      names_.push_back(declare(script.stores[index], name_of(index)));
    }
  }

  void write(const std::vector<Step>& block) {
    for (const Step& step : block) write(step);
  }

 private:
  using Name = std::variant<Value, Slot, Bytes, Memory>;

  Name declare(const Store& store, const std::string& name) {
    switch (store.kind) {
      case Store::Kind::kWordArgument:
        return builder_.argument(name, store.size);
      case Store::Kind::kBytesArgument:
        return builder_.bytes_argument(name, store.size);
      case Store::Kind::kVariable:
        return builder_.variable(name);
      case Store::Kind::kBuffer:
        return builder_.buffer(name, store.size);
      case Store::Kind::kConstant:
        return builder_.constant(store.bytes);
      case Store::Kind::kMemory:
        return builder_.memory(name);
      case Store::Kind::kWritableMemory:
        return builder_.writable_memory(name);
      case Store::Kind::kKept:
        break;
    }
    return Value(0);  // Until its `let`.
  }

  Slot slot(const Term& term) {
    if (term.kind == Term::Kind::kField) return slot(term.of[0]).field(term.number, term.width);
    const Name& name = names_[term.store];
    if (term.kind == Term::Kind::kName) return std::get<Slot>(name);
    if (const auto* memory = std::get_if<Memory>(&name))
      return memory->word(value(term.of[0]), term.width);
    return std::get<Bytes>(name).word(value(term.of[0]), term.width);
  }

  Bytes bytes(const Term& term) {
    const Name& name = names_[term.store];
    const Value offset = value(term.of[0]);
    const Value length = value(term.of[1]);
    if (const auto* memory = std::get_if<Memory>(&name)) return memory->bytes(offset, length);
    return std::get<Bytes>(name).bytes(offset, length);
  }

  Value value(const Term& term) {
    switch (term.kind) {
      case Term::Kind::kNumber:
        return term.number;
      case Term::Kind::kSum:
        return value(term.of[0]) + value(term.of[1]);
      case Term::Kind::kMinus:
        return value(term.of[0]) - term.number;
      case Term::Kind::kField:
        return value(term.of[0]).field(term.number, term.width);
      default:
        break;
    }
    if (const auto* known = std::get_if<Value>(&names_[term.store])) return *known;
    return slot(term);
  }

  Condition condition(const Step& step) {
    const auto compare = [&](const auto& left, const auto& right) {
      return step.wants_equal ? left == right : left != right;
    };
    return step.terms[0].kind == Term::Kind::kBytes
               ? compare(bytes(step.terms[0]), bytes(step.terms[1]))
               : compare(value(step.terms[0]), value(step.terms[1]));
  }

  void loop(const Step& step) {
    const auto body = [&] { write(step.body); };
    if (step.terms.empty()) {
      return step.unrolled == 0 ? builder_.loop(body) : builder_.unrolled(step.unrolled, body);
    }
    if (step.unrolled == 0) return builder_.loop_while(condition(step), body);
    builder_.unrolled_while(step.unrolled, condition(step), body);
  }

  void reply(const Step& step) {
    std::vector<Part> parts;
    parts.reserve(step.terms.size());
    for (const Term& term : step.terms) {
      parts.push_back(term.kind == Term::Kind::kBytes ? Part(bytes(term)) : Part(value(term)));
    }
    builder_.reply(parts);
  }

  void write(const Step& step) {
    const std::vector<Term>& terms = step.terms;
    switch (step.kind) {
      case Step::Kind::kSet:
        return builder_.set(slot(terms[0]), value(terms[1]));
      case Step::Kind::kAdd:
        return builder_.add(slot(terms[0]), value(terms[1]));
      case Step::Kind::kCopy:
        return builder_.copy(bytes(terms[0]), bytes(terms[1]));
      case Step::Kind::kLoop:
        return loop(step);
      case Step::Kind::kBreak:
        return builder_.break_loop();
      case Step::Kind::kReply:
        return reply(step);
      case Step::Kind::kIf:
        return builder_.if_else(
            condition(step), [&] { write(step.body); }, [&] { write(step.otherwise); });
      case Step::Kind::kLet:
        names_[terms[0].store].emplace<Value>(builder_.let(value(terms[1])));
    }
  }

  Builder& builder_;
  std::vector<Name> names_;
};

}  // namespace

Builder transcribe(const Script& script) {
  Builder builder({.max_reply = kLongestReply});
  Transcriber(script, builder).write(script.body);
  return builder;
}

}  // namespace farside::chain::script
