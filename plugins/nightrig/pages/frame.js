// What a page needs inside Airflow's frame. Without it, links open inside the frame and nothing reloads.
const { overview, url, progress } = document.currentScript.dataset;
const POLL_MS = 4000;

function clickedLink(event) {
  const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  return isPlain ? event.target.closest("a[href]") : null;
}

// The frame may not use target="_top", so Airflow's own router is given the address.
function openInAirflow(event) {
  const link = clickedLink(event);
  if (link?.hasAttribute("data-airflow")) {
    event.preventDefault();
    parent.history.pushState(null, "", link.href);
    parent.dispatchEvent(new PopStateEvent("popstate"));
  }
}

// Airflow leaves the frame where it is when the menu entry or the tab that shows it is clicked again.
function returnToStart(event) {
  const path = clickedLink(event)?.pathname ?? "";
  const isReportTab = parent.location.pathname.endsWith("/plugin/nightrig-report");
  if (path.endsWith(isReportTab ? "/plugin/nightrig-report" : "/plugin/nightrig")) {
    location.replace(isReportTab ? frameElement.src : overview);
  }
}

async function reloadOnChange() {
  try {
    const reply = document.hidden ? null : await fetch(url);
    if (reply?.ok && (await reply.text()) !== progress) location.reload();
  } catch {
    // Airflow may be restarting.
  }
  setTimeout(reloadOnChange, POLL_MS);
}

if (frameElement) {
  const outer = parent.document;
  document.addEventListener("click", openInAirflow);
  outer.addEventListener("click", returnToStart, true);
  addEventListener("pagehide", () => outer.removeEventListener("click", returnToStart, true));
}
if (url) setTimeout(reloadOnChange, POLL_MS);
