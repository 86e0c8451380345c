// The address's fragment holds what is on the screen, as in `#ledger?status=failed&agent=3`.
// So Back, a reload and a copied link all work.

const DIALOG_KINDS = ["agent", "change"];

function readAddress() {
  const [tab, query] = location.hash.slice(1).split("?");
  const filters = new URLSearchParams(query);
  const kind = DIALOG_KINDS.find((each) => filters.has(each));
  const dialog = kind && { kind, number: Number(filters.get(kind)) };
  for (const each of DIALOG_KINDS) filters.delete(each);
  return { tab, filters, dialog };
}

function formatAddress(tab, values) {
  const query = new URLSearchParams(values).toString();
  return `#${tab}${query && `?${query}`}`;
}

const saveFilters = (filters) => history.replaceState(null, "", formatAddress(readAddress().tab, filters));

/** Opens an agent or a change as a new entry in the history, which counts the dialogs on the way to it. */
function openDialog(kind, number) {
  const { tab, filters } = readAddress();
  const dialogs = (history.state?.dialogs ?? 0) + 1;
  history.pushState({ dialogs }, "", formatAddress(tab, [...filters, [kind, number]]));
  dispatchEvent(new PopStateEvent("popstate"));
}

function leaveDialogs() {
  if (history.state?.dialogs) history.go(-history.state.dialogs);
  else saveFilters(readAddress().filters);
}
