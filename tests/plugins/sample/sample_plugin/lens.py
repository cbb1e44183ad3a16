from explorer.analysis.lenses.vocabulary import Lens, Mark, Reading


def read(context, function):
    marks = [Mark(key, f"number {at}") for at, key in enumerate(context.tables[function].values, 1)]
    return Reading("Each binding has its number.", marks)


LENS = Lens("numbers", "Numbers the bindings", read)
