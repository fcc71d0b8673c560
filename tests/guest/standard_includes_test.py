"""A header that uses a name of the standard library includes its header, itself or through opmap's headers.

Compiling cannot show that: one library's <vector> brings in what another's does not.
"""

import re
import unittest

from headers import HEADERS, code_in, reached_from, text_of

# Each header's names, as patterns. A name may have several. One that is not listed is not checked.
DECLARED_IN = {
    "algorithm": r"""adjacent_find (all|any|none)_of binary_search clamp copy(_if|_n|_backward)? count(_if)? equal
        equal_range fill(_n)? find(_if|_if_not|_first_of)? for_each generate includes is_permutation is_sorted(_until)?
        iter_swap lexicographical_compare (lower|upper)_bound (max|min|minmax)(_element)? merge mismatch
        (make|push|pop|sort)_heap next_permutation nth_element partial_sort (stable_)?partition partition_point
        remove_if replace(_if)? reverse rotate search set_(difference|intersection|union)
        (stable_)?sort swap_ranges transform unique""",
    "array": "array to_array",
    "atomic": "atomic",
    "bit": r"bit_(cast|ceil|floor|width) count[lr]_\w+ endian has_single_bit popcount rot[lr]",
    "bitset": "bitset",
    "cctype": "is(alnum|alpha|digit|lower|print|space|upper|xdigit) to(lower|upper)",
    "charconv": "chars_format errc (from|to)_chars",
    "chrono": "chrono",
    "cmath": r"""abs a?(cos|sin|tan)h? atan2 cbrt ceil copysign erfc? exp(2|m1)? fabs floor fma fmod frexp hypot ilogb
        is(finite|inf|nan|normal) ldexp log(10|1p|2|b)? l*round nan nearbyintf? nextafter pow signbit sqrt trunc""",
    "complex": "complex conj polar",
    "concepts": "convertible_to derived_from floating_point integral invocable same_as",
    "cstddef": "byte nullptr_t ptrdiff_t to_integer",
    "cstdint": r"u?int(\d+|ptr|max)_t",
    "cstdio": "f?printf snprintf FILE",
    "cstdlib": "abort abs calloc free getenv malloc strto[a-z]+",
    "cstring": "mem(cmp|cpy|move|set) str(cmp|error|len)",
    "deque": "deque",
    "filesystem": "filesystem",
    "fstream": "[io]?fstream",
    "functional": """bit_(and|or|xor) c?ref divides equal_to function (greater|less)(_equal)? identity invoke minus
        multiplies negate plus reference_wrapper""",
    "iterator": r"back_inserter inserter istream(buf)?_iterator make_(move|reverse)_iterator distance next prev",
    "limits": "numeric_limits",
    "list": "list",
    "map": "(multi)?map",
    "memory": r"enable_shared_from_this make_(shared|unique)\w* (shared|unique|weak)_ptr \w+_pointer_cast",
    "mutex": "call_once lock_guard mutex once_flag (scoped|unique)_lock",
    "new": "bad_alloc launder",
    "numbers": "numbers",
    "numeric": "accumulate (ex|in)clusive_scan gcd inner_product iota lcm midpoint partial_sum (transform_)?reduce",
    "optional": "make_optional nullopt(_t)? optional",
    "queue": "(priority_)?queue",
    "set": "(multi)?set",
    "span": "as_(writable_)?bytes span",
    "sstream": "[io]?stringstream",
    "stdexcept": "invalid_argument (length|logic|overflow|runtime)_error out_of_range",
    "string": "(basic_|u16)?string sto(d|f|i|l|ll|ul|ull) to_string",
    "string_view": "string_view(_literals)?",
    "system_error": "errc error_code (generic|system)_category system_error",
    "tuple": "apply make_tuple tie tuple",
    "type_traits": r"""is_\w+_v (conditional|decay|invoke_result|underlying_type|remove_\w+|make_\w+)_t \w+_constant
        type_identity(_t)?""",
    "unordered_map": "unordered_map",
    "unordered_set": "unordered_set",
    "utility": r"as_const cmp_\w+ declval exchange forward in_range (make_)?index_sequence(_for)? (make_)?pair move",
    "variant": r"get_if holds_alternative monostate variant\w* visit",
    "vector": "vector",
}
PATTERNS = {header: re.compile("|".join(names.split())) for header, names in DECLARED_IN.items()}


def missing_includes(text, included):
    for name in sorted(set(re.findall(r"\bstd::(?:ranges::)?(\w+)", code_in(text)))):
        declaring = [header for header, pattern in PATTERNS.items() if pattern.fullmatch(name)]
        if declaring and included.isdisjoint(declaring):
            yield f"std::{name} needs <{declaring[0]}>"


class StandardIncludes(unittest.TestCase):
    def test_none_is_missing(self):
        faults = [
            f"{header}: {fault}"
            for header in HEADERS
            for fault in missing_includes(text_of(header), reached_from(header, compiled=True))
        ]
        self.assertFalse(faults, "\n" + "\n".join(faults))

    def test_a_missing_one_is_seen(self):
        faults = missing_includes("std::vector<int> v; std::ranges::sort(v); // std::map", {"vector"})
        self.assertEqual(list(faults), ["std::sort needs <algorithm>"])


if __name__ == "__main__":
    unittest.main()
