#pragma once

// What a description says of one node: whether it is sound, and the types of its results.

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/describe/detail/ops/description.hpp"
#include "opmap/describe/detail/ops/interpreter.hpp"
#include "opmap/graph/detail/signature.hpp"

namespace opmap::detail::described {

/// The node must fit its op's schema.
class NodeRules {
 public:
  explicit NodeRules(const AnyNode& node)
      : node_(node),
        op_(*instance_of(node).description),
        symbols_(Access::store(node).context().symbols),
        interpreter_(symbols_, [this](const std::string& name) { return look_up(name); }) {}

  NodeRules(const NodeRules&) = delete;
  NodeRules& operator=(const NodeRules&) = delete;
  ~NodeRules() = default;

  Term value_of(const Expression& expression) { return interpreter_.run(expression); }

  Truth holds(const Formula& formula) {
    return at_place(printable(formula.key), [&] { return interpreter_.test(formula.expression); });
  }

  /// Throws if the node breaks its description. Returns the constraints that are not known to hold.
  std::vector<const Formula*> check() {
    check_attributes();
    check_layouts();
    static_cast<void>(fitting_rows());
    std::vector<const Formula*> unproven;
    for (const Formula& constraint : op_.constraints) {
      const Truth truth = at_place(op_.place, [&] { return holds(constraint); });
      if (truth == false) throw_invalid("it breaks the constraint ", quote(constraint.text), " of ", op_.place);
      if (!truth) unproven.push_back(&constraint);
    }
    check_nothing_is_lost();
    return unproven;
  }

  /// By the description's own rules, without its decomposition.
  std::vector<Type> declared_types() {
    std::vector<Type> types = types_from_schema(node_);
    const auto rows = fitting_rows();
    for (std::size_t k = 0; k < types.size(); ++k) {
      if (!node_.output(k)) continue;
      const std::size_t port = std::min(k, op_.outputs.size() - 1);
      index_ = k - port;
      const std::size_t column = op_.inputs.size() + port;
      const auto agrees = [&](const std::vector<DType>* row) { return (*row)[column] == (*rows[0])[column]; };
      if (!rows.empty() && all_of(rows, agrees)) refine(types[k], Type((*rows[0])[column]));
      at_place(op_.place, [&] { apply_formulas(op_.outputs[port], types[k]); });
    }
    return types;
  }

 private:
  Term look_up(const std::string& name) {
    const auto tensor = [](Value value) {
      return value ? Term::tensor(value.type(), value.is_constant() ? value.constant() : Tensor()) : Term::none();
    };
    if (const auto port = position_by_name(op_.inputs, name)) {
      if (op_.inputs[*port].arity != Port::Arity::variadic) return tensor(node_.input(*port));
      Term all = Term::list({});
      for (std::size_t k = *port; k < node_.input_count(); ++k) all.items.push_back(tensor(node_.input(k)));
      return all;
    }
    if (const auto position = position_by_name(op_.attributes, name)) {
      const std::optional<AttributeValue>& value = instance_of(node_).values[*position];
      if (!value) return Term::none();
      const bool is_dtype = op_.attributes[*position].is_dtype;
      return is_dtype ? Term::dtype(static_cast<DType>(std::get<std::int64_t>(*value))) : term_of(*value);
    }
    const auto let = op_.lets.find(name);
    if (let == op_.lets.end()) return Term::integer(name == "index" ? index_ : node_.output_count());
    // Worked out once, so that a size that depends on the data is the same wherever its name stands.
    if (const auto known = lets_.find(name); known != lets_.end()) return known->second;
    Term value = at_place(printable(let->second.key), [&] { return value_of(let->second.expression); });
    return lets_.emplace(name, std::move(value)).first->second;
  }

  void apply_formulas(const DescribedPort& port, Type& type) {
    if (port.dtype) {
      at_place(printable(port.dtype->key), [&] {
        const Term term = value_of(port.dtype->expression);
        if (term.is_unknown()) return;
        term.require(term.is(Term::Kind::dtype) || term.is(Term::Kind::text), "a dtype");
        const DType dtype = term.is(Term::Kind::text) ? parse_dtype(term.text) : term.type.dtype;
        if (!port.dtypes.contains(dtype) || provably_differ(type, Type(dtype)))
          throw_invalid("it gives ", dtype, ", which the output's dtypes do not allow here");
        type.dtype = dtype;
      });
    }
    if (!port.shape) return;
    at_place(printable(port.shape->key), [&] {
      const Term term = value_of(port.shape->expression);
      if (term.is_unknown()) return;
      type.shape = term.as_shape();
      for (const Dim& size : *type.shape) {
        if (provably_at_most(size, -1)) throw_invalid("it gives ", *type.shape, ", which has a negative size");
      }
    });
  }

  void check_attributes() const {
    for (std::size_t k = 0; k < op_.attributes.size(); ++k) {
      const std::vector<AttributeValue>& choices = op_.attributes[k].choices;
      const std::optional<AttributeValue>& value = instance_of(node_).values[k];
      if (!value || choices.empty() || count_of(choices, *value) > 0) continue;
      Strings allowed;
      for (const AttributeValue& choice : choices) allowed.push_back(show(choice));
      throw_invalid("attribute ", quote(op_.attributes[k].name), " must be one of ", join(allowed), ", not ",
                    show(*value));
    }
  }

  void check_nothing_is_lost() const {
    const auto require_read = [&](std::string_view kind, const std::string& name) {
      if (!op_.unread.contains(name)) return;
      throw_invalid("it gives the ", kind, ' ', quote(name), ", which the decomposition in ", op_.place,
                    R"( never reads; use it there, or mark it "ignored": true)");
    };
    for (std::size_t k = 0; k < node_.input_count(); ++k) {
      if (node_.input(k)) require_read("input", op_.inputs[std::min(k, op_.inputs.size() - 1)].name);
    }
    for (std::size_t k = 0; k < op_.attributes.size(); ++k) {
      if (instance_of(node_).values[k] != op_.defaults.values[k]) require_read("attribute", op_.attributes[k].name);
    }
  }

  void check_layouts() const {
    for (std::size_t k = 0; k < node_.input_count(); ++k) {
      const Port& port = *port_at(op_.schema.inputs, k);
      const Value input = node_.input(k);
      if (!input || !input.has_rank() || port.layout.is_plain()) continue;
      const Layout& stored = port.layout;
      const std::size_t rank =
          stored.axes.size() + stored.blocks.size() - (stored.merged > 0 ? stored.merged - 1U : 0U);
      if (stored.batched ? input.shape().size() < rank : input.shape().size() != rank)
        throw_invalid("its input ", quote(port.name), " is ", input.type(), ", but its layout has rank ", rank);
    }
  }

  [[nodiscard]] std::vector<const std::vector<DType>*> fitting_rows() const {
    std::vector<const std::vector<DType>*> rows;
    for (const std::vector<DType>& row : op_.dtype_rows) {
      bool fits = true;
      for (std::size_t k = 0; k < node_.input_count(); ++k) {
        const Type wanted(row[std::min(k, op_.inputs.size() - 1)]);
        fits = fits && (!node_.input(k) || !provably_differ(node_.input(k).type(), wanted));
      }
      if (fits) rows.push_back(&row);
    }
    if (rows.empty() && !op_.dtype_rows.empty())
      throw_invalid("its inputs' dtypes fit none of the dtype_rows of ", op_.place);
    return rows;
  }

  AnyNode node_;
  const Description& op_;
  Symbols& symbols_;
  Interpreter interpreter_;
  std::map<std::string, Term> lets_;
  std::size_t index_ = 0;  ///< Of the value that is being typed, among those of its port.
};

}  // namespace opmap::detail::described
