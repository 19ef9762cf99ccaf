// Copying, and unfolding the page for print.
"use strict";
(() => {
  // Unlike navigator.clipboard, this also works over plain HTTP and in a notebook's frame.
  function copy(text) {
    const fill = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    const copied = document.execCommand("copy");
    document.removeEventListener("copy", fill);
    return copied;
  }

  for (const button of document.querySelectorAll("[data-copy]")) {
    const label = button.textContent;
    button.hidden = false;
    button.addEventListener("click", () => {
      button.textContent = copy(JSON.parse(button.dataset.copy)) ? "Copied" : "Could not copy";
      setTimeout(() => (button.textContent = label), 1500);
    });
  }

  let folded = [];
  addEventListener("beforeprint", () => {
    folded = [...document.querySelectorAll("details:not([open])")];
    for (const part of folded) part.open = true;
  });
  addEventListener("afterprint", () => {
    for (const part of folded) part.open = false;
  });
})();
