from accounts.viewer import OPERATOR
from capacity.alerts import outbox, services
from capacity.alerts.evaluation import evaluate_due
from capacity.alerts.models import Alert, Delivery, Destination, Rule
from tests.support.objects import pod, quota, record


def hook(receiver, kind="webhook", name="hook"):
    return services.save_destination(OPERATOR, Destination(), name=name, kind=kind, address=receiver.url)


def rule(kind, *destinations, **values):
    return services.save_rule(OPERATOR, Rule(), name=kind, kind=kind, destinations=destinations, **values)


def firing():
    """Evaluates every rule now."""
    Rule.objects.update(due=0)
    evaluate_due()
    assert not any(Rule.objects.values_list("problem", flat=True))
    return list(Alert.objects.filter(ended=None).order_by("id"))


def flush():
    """Delivers as if every pause had passed."""
    Delivery.objects.update(due=0)
    for destination in Destination.objects.all():
        outbox.deliver(destination.pk)


def fill(clock, cpu, *more):
    record(clock, pod(cpu=cpu), quota({"requests.cpu": "1"}), *more)
    return firing()
