"""Completes the docstrings for the reference.

In the source, a parameter is described once, and related estimators name the class that has it. In the
reference, each estimator lists all its parameters and fitted attributes.
"""

import re

import griffe

TYPE = re.compile(r"(?<=\w : ).*")
NAMED_CLASS = re.compile(r"`([A-Z]\w+)`")


class CompleteDocstrings(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if not obj.docstring:
            return
        text = obj.docstring.value
        if "Examples\n" not in text:  # a short docstring ends in its example, without a heading
            text = text.replace("\n>>> ", "\nExamples\n--------\n>>> ", 1)
        # Types are prose. A no-break space keeps "int, float or None" from being read as a tuple.
        obj.docstring.value = TYPE.sub(lambda found: found[0].replace(", ", ",\N{NO-BREAK SPACE}"), text)

    def on_package(self, *, pkg, **_):
        public = {name: each.final_target for name, each in pkg.members.items() if is_public_class(each)}
        for cls in public.values():
            related = related_to(cls, public)
            tables = [
                griffe.DocstringSectionParameters(parameters_of(cls, related)),
                griffe.DocstringSectionAttributes(attributes_of(cls)),
            ]
            own = parsed(cls)
            texts = [section for section in own if section.kind.value == "text"]
            examples = [section for section in own if section.kind.value == "examples"]
            cls.docstring.parsed = [*texts, *filter(None, tables), *examples]


def is_public_class(member):
    return member.is_alias and member.target_path.startswith("dtree.") and member.is_class


def parsed(cls):
    return cls.docstring.parse("numpy", warnings=False) if cls.docstring else []


def entries(classes, kind):
    """By name: the first description among these classes."""
    found = {}
    for cls in classes:
        for section in parsed(cls):
            if section.kind.value == kind:
                found = {entry.name: entry for entry in section.value} | found
    return found


def related_to(cls, public):
    """The class, those that its docstring names in that order, and so on; and lastly its bases."""
    related = [cls]
    for each in related:
        named = [public[name] for name in NAMED_CLASS.findall(each.docstring.value) if name in public]
        related += [other for other in dict.fromkeys(named) if other not in related]
    return [*related, *cls.mro()]


def parameters_of(cls, related):
    described = entries(related, "parameters")
    return [
        griffe.DocstringParameter(
            each.name, description=entry.description, annotation=entry.annotation, value=each.default
        )
        for each in cls.parameters
        if (entry := described.get(each.name))
    ]


def attributes_of(cls):
    """Those under "Attributes" in the class or its bases, and the properties whose names end as theirs do."""
    properties = {
        name: griffe.DocstringAttribute(name, description=member.docstring.value)
        for name, member in cls.all_members.items()
        if name.endswith("_") and not name.startswith("_") and member.docstring
    }
    found = properties | entries([cls, *cls.mro()], "attributes")
    return [found[name] for name in sorted(found)]
