"""The rule on private files, for import-linter, whose wildcards cannot match an underscore."""

from importlinter import Contract, ContractCheck, output


class PrivateFiles(Contract):
    """A file with a leading underscore is imported only from within its own package."""

    def check(self, graph, verbose):
        breaches = []
        for module in sorted(graph.modules):
            package, _, name = module.rpartition(".")
            if name.startswith("_") and not graph.find_children(module):
                breaches += [
                    f"{importer} imports {module}. Import the name from {package}."
                    for importer in sorted(graph.find_modules_that_directly_import(module))
                    if not f"{importer}.".startswith(f"{package}.")
                ]
        return ContractCheck(kept=not breaches, metadata={"breaches": breaches})

    def render_broken_contract(self, check):
        for breach in check.metadata["breaches"]:
            output.print_error(breach)
