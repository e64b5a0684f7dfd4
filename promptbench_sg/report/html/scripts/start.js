// Runs last, when all the other scripts are defined.

listenToOverview();
listenToItemControls();
addEventListener("click", follow);
addEventListener("popstate", arrive);
arrive();
