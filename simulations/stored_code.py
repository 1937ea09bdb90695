"""The code that an audit's folder keeps, which is run only if the user says so."""

from pathlib import Path

from simulations import scenario_file
from simulations.arm import names_class
from simulations.checks import leaves
from simulations.storage import read_json, use_modules
from simulations.unopened import refuse_code

AUDIT_REQUEST = "audit.json"


def open_stored_scenario(source: str | Path, trust_code: bool) -> None:
    """Refuses an audit's saved attack that names classes, or if they are trusted lets its modules be imported."""
    path = scenario_file.locate(source)
    request = path.with_name(AUDIT_REQUEST)
    if not (request.is_file() or (path.name.startswith("attack") and path.with_name("plugins").is_dir())):
        return
    if trust_code:
        use_modules(path.parent, read_json(request).get("sources", {}) if request.is_file() else {})
    else:
        refuse_code(path, [str(value) for key, value in leaves(scenario_file.read(path)) if names_class(key, value)])
