"""The declaration of AppWrapper."""

from collections.abc import Iterator

from nightrig.kube import objects
from nightrig.kube.diagnosis.findings import Finding, PlatformRules
from nightrig.kube.objects import Object
from nightrig.platforms import MANAGE, PlatformSpec, RbacRule

KINDS = ("AppWrapper.workload.codeflare.dev", "AppWrapper.mcad.ibm.com")
CURRENT_API = "workload.codeflare.dev/v1beta2"
MCAD_APIS = ("workload.codeflare.dev/v1beta1", "mcad.ibm.com/v1beta1")
KNOWN_APIS = (CURRENT_API, *MCAD_APIS)


def _wrapped_kinds(manifest: Object) -> list[str]:
    components = objects.get_in(manifest, "spec", "components") if manifest["kind"] == "AppWrapper" else None
    return [str(objects.get_in(each, "template", "kind")) for each in components or []]


def _uncreated_components(obj: Object) -> Iterator[Finding]:
    """Report a refused component at once. The controller retries for a minute, and says why only when it gives up."""
    if objects.get_in(obj, "status", "phase") != "Resuming":
        return
    for part in obj["status"].get("componentStatus") or []:
        if any(each.get("reason") == "ComponentCreationErrored" for each in part.get("conditions") or []):
            title, kind = objects.title(obj), part.get("kind") or "component"
            text = f"The controller of {title} cannot create its {kind}: it lacks the permission, or admission refuses."
            yield Finding(title, ("uncreated", kind), text)


SPEC = PlatformSpec(
    name="AppWrapper and MCAD",
    addon="appwrapper",
    scenario="mcad_mnist",
    is_default=True,
    checks={
        "A1": "The cluster serves an AppWrapper API",
        "A2": "The training script is stored in an immutable ConfigMap",
        "A3": "The AppWrapper is accepted",
        "A4": "The AppWrapper starts running",
        "A5": "The AppWrapper's Job completes",
        "A6": "The AppWrapper owns its Job, and succeeds",
        "A7": "The AppWrapper, its Job, its pods and the namespace are removed",
        "A8": "The model is accurate enough",
    },
    needs=["|".join(KINDS), "Job.batch"],
    controllers={"appwrapper": "app.kubernetes.io/name=appwrapper"},
    assumed_api=(KINDS[0], CURRENT_API),
    wrapped_kinds=_wrapped_kinds,
    diagnosis=PlatformRules(errors=_uncreated_components),
    rbac=[
        RbacRule("workload.codeflare.dev", ["appwrappers"], MANAGE),
        RbacRule("mcad.ibm.com", ["appwrappers"], MANAGE),
        RbacRule("", ["configmaps"], MANAGE, "The training script."),
        RbacRule("batch", ["jobs"], MANAGE, "An AppWrapper's author must be able to create its Job."),
    ],
)
