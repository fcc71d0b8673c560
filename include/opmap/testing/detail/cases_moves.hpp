#pragma once

// The steps by which the search goes from one draft of a node to the next.

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/testing/detail/cases_guesses.hpp"

namespace opmap::detail::cases {

/// Keeps what ONNX demands of a window beyond its shape rule.
inline void settle_windows(Attributes& attributes) {
  if (const auto* padding = std::get_if<std::string>(find_attribute(attributes, "auto_pad"));
      padding != nullptr && *padding != "NOTSET") {
    const bool is_same = *padding != "VALID";
    std::erase_if(attributes, [&](const Attribute& each) {
      return each.name == "pads" || (is_same && (each.name == "dilations" || each.name == "output_padding"));
    });
  }
  for (Attribute& attribute : attributes) {
    auto* margins = std::get_if<Ints>(&attribute.value);
    const bool is_pads = attribute.name == "pads";
    if (margins == nullptr || (!is_pads && attribute.name != "output_padding")) continue;
    const auto* ends = std::get_if<Ints>(find_attribute(attributes, is_pads ? "kernel_shape" : "strides"));
    if (ends == nullptr && !is_pads) margins->assign(margins->size(), 0);
    for (std::size_t k = 0; ends != nullptr && !ends->empty() && k < margins->size(); ++k)
      (*margins)[k] = std::min((*margins)[k], (*ends)[k % ends->size()] - 1);
  }
}

class Mover {
 public:
  Mover(Rng& rng, const Demands& demands)
      : rng_(rng),
        demands_(demands),
        defaults_(default_op(demands.descriptor)),
        fields_(fields_of(demands.descriptor, defaults_.get())) {}

  /// Its sizes are all alike, which keeps most equations between them. They part later.
  Draft fresh() {
    Draft draft;
    const auto& ports = demands_.schema().inputs;
    const std::size_t repeats = !ports.empty() && ports.back().repeats() ? rng_.below(3) : 0;
    const std::int64_t size = rng_.one_of({1, 2, 2, 3, 3, 4});
    const double of_optionals = rng_.chance(0.3) ? 0.9 : 0.4;
    for (std::size_t k = 0; k < ports.size() + repeats; ++k) {
      const Port& port = demands_.input_port(k);
      Input input{
          .is_present = port.arity != Port::Arity::optional || demands_.wants(port) || rng_.chance(of_optionals),
          .is_constant = k > 0 && rng_.chance(0.3),
          .shape = Ints(static_cast<std::size_t>(guess_rank(draft, port)), size)};
      if (k > 0 && may_be_a_list(demands_.schema(), port) &&
          (demands_.schema().standard_index >= 0 || rng_.chance(0.75)))
        input.list = Ints();
      draft.inputs.push_back(std::move(input));
    }
    make_room_for_windows(draft);
    ListGuesser lists(rng_, draft, reach());
    guess_lists(draft, lists);
    guess_dtypes(rng_, demands_, draft);
    for (const Field& field : fields_) guess(draft, field, lists);
    draft.output_count = guess_output_count();
    return draft;
  }

  /// Any one change.
  void vary(Draft& draft) {
    ListGuesser lists(rng_, draft, reach());
    const std::size_t move = rng_.below(8);
    if (move < 2 && !fields_.empty())
      guess(draft, rng_.pick(fields_), lists);
    else if (move == 2)
      guess_dtypes(rng_, demands_, draft);
    else if (move == 3)
      guess_lists(draft, lists);
    else if (move < 7 && draft.inputs.size() > 1)
      vary_input(draft, rng_.below(draft.inputs.size()));
    else
      vary_size(draft, rng_.chance(0.2));
  }

  void vary_size(Draft& draft, bool to_one) {
    const std::vector<Place> places = sizes_in(draft);
    if (places.empty()) return;
    const Place place = rng_.pick(places);
    resize(draft, place, to_one ? 1 : rng_.one_of({2, 3, 3, 4, 5, 5, 6, 7, 8, 11, 17}));
  }

  void mend(Draft& draft, const Flaw& flaw) {
    const std::vector<Place> places = sizes_in(draft);
    if (flaw.wanted == 0 || flaw.found <= 0 || places.empty() || rng_.chance(0.15)) {
      vary(draft);
      return;
    }
    // The size itself if it is known which that is; or else one that has its value, or any.
    std::vector<Place> likely;
    for (const Place& place : places) {
      if (flaw.input ? place == place_of(draft, flaw) : size_at(draft, place) == flaw.found) likely.push_back(place);
    }
    const Place place = rng_.pick(!likely.empty() && rng_.chance(0.75) ? likely : places);
    const std::int64_t old = size_at(draft, place);
    const std::int64_t wanted = std::min<std::int64_t>(flaw.wanted, 1 << 30);
    const std::int64_t shifted = old + ((wanted - flaw.found) * rng_.one_of({1, 1, 2, 3}));
    resize(draft, place, std::max<std::int64_t>(1, rng_.one_of({wanted, old * wanted / flaw.found, shifted})));
  }

  /// Settles what the limits say of the draft's own parts.
  void conform(Draft& draft) {
    Attributes kept;
    for (Attribute& attribute : draft.attributes) {
      if (conform_attribute(attribute)) kept.push_back(std::move(attribute));
    }
    draft.attributes = std::move(kept);
    settle_windows(draft.attributes);

    for (std::size_t k = 0; k < draft.inputs.size(); ++k) {
      const Port& port = demands_.input_port(k);
      Input& input = draft.inputs[k];
      input.is_present = input.is_present && !demands_.has(Kind::unused, port);
      input.is_constant = input.is_constant || demands_.has(Kind::constant, port) || demands_.has(Kind::values, port);
      if (is_scalar_port(demands_.schema(), port.name)) input.shape.clear();
      if (!input.list) continue;
      for (std::int64_t& element : *input.list) snap(element, demands_.on(Kind::values, port.name));
    }
    for (std::size_t k = draft.output_count; k-- > 1;) {
      const Port& port = *port_at(demands_.schema().outputs, k);
      if (port.arity == Port::Arity::optional && demands_.has(Kind::unused, port)) draft.output_count = k;
    }
    if (demands_.descriptor.id == op_id<ops::Split>) {  // it has either sizes or a number of parts
      std::erase_if(draft.attributes, [](const Attribute& each) { return each.name == "num_outputs"; });
      if (draft.inputs.size() < 2 || !draft.inputs[1].is_present)
        draft.attributes.push_back({"num_outputs", static_cast<std::int64_t>(draft.output_count)});
    }
  }

 private:
  using Place = std::pair<std::size_t, std::size_t>;  ///< An input and an axis.

  static std::int64_t& size_at(Draft& draft, const Place& place) {
    return draft.inputs[place.first].shape[place.second];
  }

  static std::vector<Place> sizes_in(const Draft& draft) {
    std::vector<Place> places;
    for (std::size_t k = 0; k < draft.inputs.size(); ++k) {
      const Input& input = draft.inputs[k];
      for (std::size_t axis = 0; input.is_present && !input.list && axis < input.shape.size(); ++axis)
        places.emplace_back(k, axis);
    }
    return places;
  }

  [[nodiscard]] Place place_of(const Draft& draft, const Flaw& flaw) const {
    const Layout& layout = demands_.input_port(*flaw.input).layout;
    const bool is_moved = !draft.is_literal && flaw.axis < layout.axes.size();
    return {*flaw.input, is_moved ? layout.axes[flaw.axis] : flaw.axis};
  }

  /// A little more than the attribute that is sought, and than what windows usually have.
  [[nodiscard]] std::int64_t reach() const {
    const bool is_sought = demands_.goal && demands_.goal->kind == Kind::attribute;
    return is_sought ? static_cast<std::int64_t>(std::clamp(demands_.goal->high, 2.0, 255.0)) + 1 : 3;
  }

  std::int64_t guess_rank(const Draft& draft, const Port& port) {
    if (!port.layout.is_plain()) return std::ssize(port.layout.axes) + (port.layout.batched ? rng_.between(0, 1) : 0);
    std::int64_t rank = rng_.one_of({0, 1, 2, 2, 3, 3, 4, 4, 4, 5});
    if (!draft.inputs.empty()) {
      const std::int64_t first = std::ssize(draft.inputs[0].shape);
      const std::int64_t last = std::ssize(draft.inputs.back().shape);
      rank = draft.inputs.size() == 1 ? rng_.one_of({first, first, first, 1, 1, 0, 2, rank})
                                      : rng_.one_of({last, last, 1, 1, 0, first, rank});
      if (mentions(port.name, {"zero_point", "_scale"}) && rng_.chance(0.8)) rank = 0;
    }
    snap(rank, demands_.on(Kind::rank, port.name));
    return std::clamp<std::int64_t>(rank, 0, 16);
  }

  std::size_t guess_output_count() {
    const auto& ports = demands_.schema().outputs;
    if (!ports.empty() && ports.back().repeats()) return ports.size() + rng_.below(3);
    const std::size_t fewest = std::max<std::size_t>(fewest_values(ports), 1);
    return ports.size() > fewest && rng_.chance(0.5) ? fewest + 1 + rng_.below(ports.size() - fewest) : fewest;
  }

  void make_room_for_windows(Draft& draft) {
    const auto slides = [](const Field& field) { return mentions(field.name, {"stride", "kernel"}); };
    if (draft.inputs.empty() || !any_of(fields_, slides)) return;
    const std::int64_t room = rng_.one_of({0, 4, 7, 3 * reach()});
    Ints& shape = draft.inputs[0].shape;
    for (std::size_t axis = 2; axis < shape.size(); ++axis) shape[axis] += room;
  }

  void guess_lists(Draft& draft, ListGuesser& lists) const {
    for (std::size_t k = 0; k < draft.inputs.size(); ++k) {
      const Port& port = demands_.input_port(k);
      if (draft.inputs[k].list) set_list(draft.inputs[k], port, lists.guess(port.name, false));
    }
  }

  void guess(Draft& draft, const Field& field, ListGuesser& lists) {
    std::erase_if(draft.attributes, [&](const Attribute& attribute) { return attribute.name == field.name; });
    if (auto value = guess_attribute(rng_, demands_, field, draft, lists))
      draft.attributes.push_back({std::string(field.name), std::move(*value)});
  }

  /// Makes it a constant or not, leaves it out, or has it broadcast.
  void vary_input(Draft& draft, std::size_t position) {
    Input& input = draft.inputs[position];
    const std::size_t move = rng_.below(4);
    if (move == 0 && demands_.input_port(position).arity == Port::Arity::optional) input.is_present = false;
    if (input.list) return;
    if (move == 1 && position > 0 && !input.given) input.is_constant = !input.is_constant;
    if (move == 2 && !input.shape.empty()) input.shape.erase(input.shape.begin());
    if (move == 3 && !input.shape.empty()) input.shape[rng_.below(input.shape.size())] = 1;
  }

  /// Sizes and numbers that were equal to it may have to stay so: some of them follow, at random.
  void resize(Draft& draft, const Place& place, std::int64_t size) {
    const std::int64_t old = std::exchange(size_at(draft, place), size);
    const std::size_t from_end = draft.inputs[place.first].shape.size() - place.second;
    const double of_following = static_cast<double>(rng_.one_of({0, 1, 2, 2})) / 2;
    for (std::size_t k = 0; k < draft.inputs.size(); ++k) {
      Input& other = draft.inputs[k];
      Ints& numbers = other.list ? *other.list : other.shape;
      if (!rng_.chance(k == place.first || other.list ? 0.15 : of_following)) continue;
      std::vector<std::size_t> equal;
      for (std::size_t axis = 0; axis < numbers.size(); ++axis) {
        if (numbers[axis] == old) equal.insert(equal.end(), numbers.size() - axis == from_end ? 3 : 1, axis);
      }
      if (!equal.empty()) numbers[rng_.pick(equal)] = size;
    }
    for (Attribute& attribute : draft.attributes) {
      if (!mentions(attribute.name, {"shape", "size", "channel", "width", "depth"})) continue;
      for_each_number(attribute.value, [&]<class Number>(Number& number) {
        if (number == static_cast<Number>(old) && rng_.chance(0.4)) number = static_cast<Number>(size);
      });
    }
    ListGuesser lists(rng_, draft, reach());
    if (rng_.chance(0.4)) guess_lists(draft, lists);
    for (const Field& field : fields_) {
      if (field.name.ends_with("shape") && !mentions(field.name, {"kernel"}) && rng_.chance(0.4))
        guess(draft, field, lists);
    }
  }

  /// False if no number is allowed.
  template <class Number>
  static bool snap(Number& number, const Bounds& bounds) {
    if (allow(bounds, static_cast<double>(number))) return true;
    const auto nearest = nearest_allowed(bounds, static_cast<double>(number), std::is_integral_v<Number>);
    if (nearest) number = static_cast<Number>(*nearest);
    return nearest.has_value();
  }

  /// False if it can only be left out.
  bool conform_attribute(Attribute& attribute) {
    const Bounds bounds = demands_.on(Kind::attribute, attribute.name);
    bool fits = true;
    for_each_number(attribute.value, [&](auto& number) { fits = snap(number, bounds) && fits; });
    auto* word = std::get_if<std::string>(&attribute.value);
    for (const Limit* limit : word != nullptr ? bounds : Bounds()) {
      if (limit->words.empty()) return false;
      if (!allows_attribute(*limit, *word)) *word = rng_.pick(limit->words);
    }
    return fits;
  }

  Rng& rng_;
  const Demands& demands_;
  std::shared_ptr<void> defaults_;
  std::vector<Field> fields_;
};

}  // namespace opmap::detail::cases
