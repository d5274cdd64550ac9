"""Boolean circuits, the one form that every rule takes before it is stepped, solved or made a BDD."""

from collections.abc import Iterable, Mapping, Sequence

FALSE, TRUE = 0, 1


class Circuit:
    """If-then-else gates, each made once and after its operands.

    A literal is twice a gate's number, plus 1 where it is negated. Gate 0 is false, and a variable is a gate
    without operands. A gate whose third operand is false is the conjunction of the other two.
    """

    def __init__(self) -> None:
        self.gates: list[tuple[int, ...]] = [()]
        self._literals: dict[tuple[int, int, int], int] = {}

    def variable(self) -> int:
        self.gates.append(())
        return 2 * len(self.gates) - 2

    def _gate(self, operands: tuple[int, int, int]) -> int:
        literal = self._literals.get(operands)
        if literal is None:
            literal = self._literals[operands] = 2 * len(self.gates)
            self.gates.append(operands)
        return literal

    def both(self, a: int, b: int) -> int:
        if a > b:
            a, b = b, a
        if a == FALSE or a == b ^ 1:
            return FALSE
        return b if a in (TRUE, b) else self._gate((a, b, FALSE))

    def either(self, a: int, b: int) -> int:
        return self.both(a ^ 1, b ^ 1) ^ 1

    def differ(self, a: int, b: int) -> int:
        return self.choose(min(a, b), max(a, b) ^ 1, max(a, b))

    def choose(self, condition: int, then: int, otherwise: int) -> int:
        if condition & 1:
            condition, then, otherwise = condition ^ 1, otherwise, then
        if condition == FALSE or then == otherwise:
            return otherwise
        if then in (TRUE, condition):
            return self.either(condition, TRUE if otherwise == condition ^ 1 else otherwise)
        if then in (FALSE, condition ^ 1):
            return self.both(condition ^ 1, otherwise)
        if otherwise in (FALSE, condition):
            return self.both(condition, then)
        if otherwise in (TRUE, condition ^ 1):
            return self.either(condition ^ 1, then)
        negated = otherwise & 1
        return self._gate((condition, then ^ negated, otherwise ^ negated)) ^ negated

    def all(self, literals: Iterable[int]) -> int:
        result = TRUE
        for literal in literals:
            result = self.both(result, literal)
        return result

    def any(self, literals: Iterable[int]) -> int:
        return self.all(literal ^ 1 for literal in literals) ^ 1

    def cone(self, literals: Iterable[int]) -> list[int]:
        """The gates and variables that these literals depend on, operands first."""
        seen, gates = {0}, self.gates
        pending = list(literals)
        while pending:
            gate = pending.pop() >> 1
            if gate not in seen:
                seen.add(gate)
                pending += gates[gate]
        return sorted(seen)[1:]

    def support(self, *literals: int) -> list[int]:
        """The variables that these literals read, as literals."""
        return [2 * gate for gate in self.cone(literals) if not self.gates[gate]]

    def copy(self, source: Circuit, literals: Sequence[int], variables: Mapping[int, int]) -> list[int]:
        """Literals of `source` built here, with its variables replaced; one that is not given stays as it is."""
        built = {0: FALSE}
        for gate in source.cone(literals):
            if operands := source.gates[gate]:
                a, b, c = operands
                built[gate] = self.choose(built[a >> 1] ^ a & 1, built[b >> 1] ^ b & 1, built[c >> 1] ^ c & 1)
            else:
                built[gate] = variables.get(2 * gate, 2 * gate)
        return [built[literal >> 1] ^ literal & 1 for literal in literals]
