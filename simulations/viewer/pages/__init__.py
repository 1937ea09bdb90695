"""Each view, by the name that it has in an address."""

from collections.abc import Callable

from simulations.audit.folder import AuditFolder
from simulations.certify.folder import CertificationFolder
from simulations.equilibrium.runner import EquilibriumFolder
from simulations.viewer.address import Address
from simulations.viewer.blocks import Page, Text, cautions
from simulations.viewer.pages import audits, chain, episodes, files, home, models, runs, studies, violations
from simulations.viewer.root import Root, ViewedRun
from simulations.viewer.status import finding, status


def _folder(root: Root, at: Address) -> Page:
    """Returns the first page of any result folder."""
    folder = root.open(at["in"])
    stands = status(root, folder)
    page = Page(finding(folder) or f"{folder.path.name} has no result yet.", is_live=stands.done is not None)
    page.add(Text([" · ".join(filter(None, [at["in"], str(stands), stands.usage]))], "soft"))
    if stands.state == "unfinished":
        page.add(cautions(["No process is at work here. Repeat its command to finish it."]))
    if isinstance(folder, ViewedRun):
        page.add(*runs.overview(folder, at))
    elif isinstance(folder, CertificationFolder):
        page.add(*studies.certification(root, folder, at))
    elif folder.summary_file.is_file():
        if isinstance(folder, AuditFolder):
            page.add(*audits.overview(folder, at))
        else:
            shown = studies.equilibrium if isinstance(folder, EquilibriumFolder) else studies.sensitivity
            page.add(*shown(folder.summary()))
    return page.add(files.links(folder, at))


VIEWS: dict[str, Callable[[Root, Address], Page]] = {
    "": home.results,
    "compare": home.compare,
    "folder": _folder,
    "arm": runs.arm,
    "episode": episodes.episode,
    "table": episodes.table,
    "round": episodes.one_round,
    "agent": episodes.agent,
    "order": chain.order,
    "transaction": chain.transaction,
    "events": chain.events,
    "decisions": models.decisions,
    "decision": models.decision,
    "attack": audits.attack,
    "violation": violations.violation,
}
