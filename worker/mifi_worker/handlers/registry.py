"""The handler of each kind of study that can be launched. A new one is listed here."""

from mifi_worker.handlers import evaluation, search
from mifi_worker.handlers.curriculum import handler as curriculum
from mifi_worker.handlers.hierarchy import handler as hierarchy

HANDLERS = {
    "curriculum": curriculum.HANDLER,
    "evaluation": evaluation.HANDLER,
    "hierarchy": hierarchy.HANDLER,
    "search": search.HANDLER,
}
