"""Reads Modelica with pymoca's grammar. Its parse tree has the lines that its own trees lack."""

from __future__ import annotations

from antlr4 import CommonTokenStream, InputStream, PredictionMode, Token
from antlr4 import ParserRuleContext as Rule
from antlr4.error.ErrorListener import ErrorListener
from pymoca.generated.ModelicaLexer import ModelicaLexer
from pymoca.generated.ModelicaParser import ModelicaParser

from tablab.sim._modelica.syntax import Class, Component, ModelicaError, Modifier, Tree, unsupported


class _Complaints(ErrorListener):  # type: ignore[misc]
    def syntaxError(
        self, parser: object, token: Token | None, line: int, column: int, text: str, error: object
    ) -> None:
        found = repr(token.text) if token else f"column {column + 1}"
        hint = f" ({text})" if text.startswith("missing") else ""
        raise ModelicaError(f"there is a syntax error at or before {found}{hint}", line)


def parse(text: str) -> Class:
    """A nameless class that holds those of the text."""
    try:
        stored = _parse_tree(text, PredictionMode.SLL)
    except ModelicaError:
        # The quick mode rejects a few valid texts.
        stored = _parse_tree(text, PredictionMode.LL)
    root = Class("", "package", 1, None)
    for each in stored.stored_definition_class():
        _add_class(each.class_definition(), root)
    return root


def _parse_tree(text: str, mode: object) -> Rule:
    lexer = ModelicaLexer(InputStream(text + "\n"))
    parser = ModelicaParser(CommonTokenStream(lexer))
    parser._interp.predictionMode = mode
    for reader in (lexer, parser):
        reader.removeErrorListeners()
        reader.addErrorListener(_Complaints())
    stored = parser.stored_definition()
    if (rest := parser.getCurrentToken()).type != Token.EOF:
        raise ModelicaError(f"a class should begin at {rest.text!r}", rest.line)
    return stored


def _kind(rule: Rule) -> str:
    return type(rule).__name__.removesuffix("Context").lower()


def _words(rule: Rule) -> list[str]:
    return [child.getText() for child in rule.children or () if not isinstance(child, Rule)]


def _refuse_words(rule: Rule, *words: str) -> None:
    for word in _words(rule):
        if word in words:
            raise unsupported(f"`{word}`", rule.start.line)


def _add_class(rule: Rule, parent: Class) -> None:
    prefixes, body, line = rule.class_prefixes(), rule.class_specifier(), rule.start.line
    _refuse_words(prefixes.class_type(), "expandable", "operator")
    _refuse_words(body, "enumeration", "der", "extends")
    name, *closing = (word for word in _words(body) if word not in ("end", "="))
    if closing not in ([], [name]):
        raise ModelicaError(f"{name} is closed by `end {closing[0]}`", body.stop.line)
    _check_new(name, parent, line)
    kind = _words(prefixes.class_type())[-1]
    new = parent.classes[name] = Class(name, kind, line, parent, bool(prefixes.PARTIAL()))
    if closing:
        _fill_class(body.composition(), new)
    else:
        new.bases.append(_base(body, _prefixes(body.base_prefix().type_prefix())))


def _check_new(name: str, owner: Class, line: int) -> None:
    if name in owner.classes or name in owner.components:
        raise ModelicaError(f"{name} is declared twice", line)


def _fill_class(rule: Rule, owner: Class) -> None:
    if "external" in _words(rule):
        raise unsupported("an external function", owner.line)
    for elements in rule.element_list():
        for element in elements.element():
            _add_element(element.getChild(0), owner)
    for section in rule.equation_section():
        equations = owner.initial_equations if section.INITIAL() else owner.equations
        equations += _block(section.equation_block()).parts
    for section in rule.algorithm_section():
        if owner.kind != "function":
            raise unsupported("an algorithm section outside a function", section.start.line)
        owner.statements += _block(section.statement_block()).parts
    if rule.comp_annotation:
        for argument in _arguments(rule.comp_annotation.class_modification()):
            if argument.start.text == "experiment":
                owner.experiment = _argument(argument).inner


def _add_element(rule: Rule, owner: Class) -> None:
    _refuse_words(rule, "redeclare", "inner", "outer")
    if _kind(rule) == "import_clause":
        _add_import(rule, owner)
    elif _kind(rule) == "extends_clause":
        owner.bases.append(_base(rule, frozenset()))
    elif rule.class_elem:
        _add_class(rule.class_elem, owner)
    else:
        clause = rule.comp_elem
        for each in clause.component_list().component_declaration():
            declaration, line = each.declaration(), each.start.line
            if each.condition_attribute():
                raise unsupported("a conditional component", line)
            name = declaration.IDENT().getText()
            _check_new(name, owner, line)
            owner.components[name] = Component(
                name,
                clause.type_specifier().getText().lstrip("."),
                _prefixes(clause.type_prefix()),
                _subscripts(declaration) + _subscripts(clause),
                _modifier(declaration.modification(), line)._replace(is_final=bool(rule.FINAL())),
            )


def _add_import(rule: Rule, owner: Class) -> None:
    full = rule.component_reference().getText()
    if rule.import_list():
        for name in rule.import_list().getText().split(","):
            owner.imports[name] = f"{full}.{name}"
    elif ".*" in _words(rule):
        owner.opened.append(full)
    else:
        owner.imports[rule.IDENT().getText() if rule.IDENT() else full.split(".")[-1]] = full


def _prefixes(rule: Rule) -> frozenset[str]:
    _refuse_words(rule, "stream")
    return frozenset(_words(rule))


def _base(rule: Rule, prefixes: frozenset[str]) -> Component:
    name = _reference(rule.component_reference())
    inner = tuple(map(_argument, _arguments(rule.class_modification())))
    return Component(
        "", name.text, prefixes, name.parts[-1].parts, Modifier((), None, inner, name.line)
    )


def _arguments(rule: Rule | None) -> list[Rule]:
    return list(rule.argument_list().argument()) if rule and rule.argument_list() else []


def _argument(rule: Rule) -> Modifier:
    outer, line = rule.element_modification_or_replaceable(), rule.start.line
    if not outer or not (element := outer.element_modification()):
        raise unsupported("`redeclare`", line)
    return _modifier(element.modification(), line)._replace(
        path=tuple(element.component_reference().getText().split(".")),
        is_each=bool(outer.EACH()),
        is_final=bool(outer.FINAL()),
    )


def _modifier(rule: Rule | None, line: int) -> Modifier:
    if rule is None:
        return Modifier((), None, (), line)
    inner = _arguments(rule.class_modification()) if _kind(rule) == "modification_class" else []
    value = _expression(rule.expression()) if rule.expression() else None
    return Modifier((), value, tuple(map(_argument, inner)), line)


def _subscripts(rule: Rule) -> tuple[Tree, ...]:
    found = rule.array_subscripts().subscript() if rule.array_subscripts() else ()
    return tuple(
        _expression(each.expression()) if each.expression() else Tree(":", each.start.line)
        for each in found
    )


def _reference(rule: Rule) -> Tree:
    """Its parts are the names between the dots, and theirs are the subscripts."""
    line = rule.start.line
    if rule.start.text == ".":
        raise unsupported("a name that begins with a dot", line)
    parts = tuple(
        Tree("part", line, _subscripts(each), each.IDENT().getText())
        for each in rule.component_reference_element()
    )
    return Tree("name", line, parts, ".".join(part.text for part in parts))


def _block(rule: Rule) -> Tree:
    items = [child.getChild(0) for child in rule.children or () if isinstance(child, Rule)]
    return Tree("block", rule.start.line, tuple(map(_clause, items)))


def _clause(rule: Rule) -> Tree:
    """An equation or a statement."""
    line, first = rule.start.line, rule.getChild(0)
    match _kind(rule):
        case "equation_simple":
            return Tree("=", line, (_expression(first), _expression(rule.expression())))
        case "statement_component_reference" if rule.expression():
            return Tree("=", line, (_reference(first), _expression(rule.expression())))
        case "statement_component_function":
            call = _call(rule.component_reference().getText(), rule.function_call_args())
            return Tree("=", line, (_outputs(rule.output_expression_list()), call))
        case "equation_function" | "statement_component_reference":
            return _call(first.getText(), rule.function_call_args())
        case "equation_connect_clause":
            return Tree("connect", line, tuple(map(_reference, first.component_reference())))
        case "equation_if" | "statement_if" | "equation_when":
            return _branches(first.start.text, first, [*map(_block, first.blocks)])
        case "equation_for" | "statement_for":
            return _loops(first.indices, _block(first.block))
    raise unsupported(f"`{rule.start.text}` in a function", line)


def _branches(kind: str, rule: Rule, arms: list[Tree]) -> Tree:
    """A condition, its arm, and what holds otherwise."""
    count = len(rule.conditions)
    tree = arms[count] if len(arms) > count else Tree("block", rule.start.line)
    for condition, arm in reversed([*zip(rule.conditions, arms, strict=False)]):
        tree = Tree(kind, condition.start.line, (_expression(condition), arm, tree))
    return tree


def _loops(indices: Rule, body: Tree) -> Tree:
    """A range and a body for each index, with the first outermost."""
    for index in reversed(indices.for_index()):
        if not index.expression():
            raise unsupported("`for` without a range", index.start.line)
        parts = (_expression(index.expression()), body)
        body = Tree("for", index.start.line, parts, index.IDENT().getText())
    return body


def _call(name: str, rule: Rule) -> Tree:
    return Tree("call", rule.start.line, _values(rule.function_arguments()), name)


def _values(rule: Rule | None) -> tuple[Tree, ...]:
    if rule is None:
        return ()
    values = [_expression(each) for each in rule.function_argument()]
    if loops := rule.for_indices():
        if len(values) > 1 or len(loops) > 1 or rule.named_arguments():
            raise ModelicaError("`for` must follow a single expression", rule.start.line)
        # In an array, the last index is the first dimension.
        for index in loops[0].for_index():
            if not index.expression():
                raise unsupported("`for` without a range", index.start.line)
            parts = (_expression(index.expression()), values[0])
            values = [Tree("for", index.start.line, parts, index.IDENT().getText())]
    for each in rule.named_arguments().named_argument() if rule.named_arguments() else ():
        value = _expression(each.function_argument())
        values.append(Tree("named", value.line, (value,), each.IDENT().getText()))
    return tuple(values)


def _outputs(rule: Rule) -> Tree:
    parts = tuple(map(_expression, rule.expression()))
    if len(parts) != len(_words(rule)) + 1:
        raise unsupported("an empty place between parentheses", rule.start.line)
    return parts[0] if len(parts) == 1 else Tree("tuple", rule.start.line, parts)


def _expression(rule: Rule) -> Tree:
    line, kind = rule.start.line, _kind(rule)
    rules = [child for child in rule.children if isinstance(child, Rule)]
    match kind:
        case "expression_simple" | "expr_primary" | "argument_expression":
            return _expression(rules[0])
        case "simple_expression":
            parts = tuple(map(_expression, rules))
            return parts[0] if len(parts) == 1 else Tree("range", line, parts)
        case "expression_if":
            return _branches("if", rule, [*map(_expression, rule.blocks)])
        case "primary_unsigned_number" if rule.getText().count(".") < 2:
            return Tree("number", line, (), rule.getText())
        case "primary_true" | "primary_false":
            return Tree("number", line, (), str(int(kind == "primary_true")))
        case "primary_string" | "primary_end":
            return Tree(kind.removeprefix("primary_"), line, (), rule.getText())
        case "primary_function" | "primary_derivative" | "primary_initial":
            return _call(rule.getChild(0).getText(), rules[-1])
        case "primary_component_reference":
            return _reference(rules[0])
        case "primary_output_expression_list":
            return _outputs(rules[0])
        case "primary_expression_list":
            rows = [Tree("row", line, tuple(map(_expression, row.expression()))) for row in rules]
            return Tree("matrix", line, tuple(rows))
        case "primary_function_arguments":
            items = _values(rules[0])
            return items[0] if rules[0].for_indices() else Tree("array", line, items)
    if not kind.startswith("expr_"):
        raise unsupported(f"`{rule.start.text}` here", line)
    return Tree("operator", line, tuple(map(_expression, rules)), _words(rule)[0])
