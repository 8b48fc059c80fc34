from fairops.gates.running import run_gates
from fairops.population.prepare import prepare
from tests.population.helpers import settings_for


def checked(frame, **options):
    settings = settings_for(**options)
    return run_gates(prepare(settings, frame), settings)


def flagged(report, status):
    return {gate.name: gate.message for gate in report.gates if gate.status == status}
