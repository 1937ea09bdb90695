"""The code that an audit's folder keeps, which is run only if the user says so."""

from collections.abc import Mapping

from simulations.config import loading
from simulations.config.arm import names_class
from simulations.config.scenario import ScenarioSource
from simulations.config.unopened import refuse_code
from simulations.config.validation import leaves
from simulations.store.files import read_json, use_modules

AUDIT_REQUEST = "audit.json"


def open_stored_scenario(source: ScenarioSource, trust_code: bool) -> None:
    """Refuses an audit's saved attack that names classes, or if they are trusted lets its modules be imported."""
    if isinstance(source, Mapping):
        return
    path = loading.locate(source)
    request = path.with_name(AUDIT_REQUEST)
    if not (request.is_file() or (path.name.startswith("attack") and path.with_name("plugins").is_dir())):
        return
    if trust_code:
        use_modules(path.parent, read_json(request).get("sources", {}) if request.is_file() else {})
    else:
        refuse_code(path, [str(value) for key, value in leaves(loading.read(path)) if names_class(key, value)])
