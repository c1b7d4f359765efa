// Export and erase wait until a customer is ticked.

const found = document.getElementById("found");

function update() {
  const none = !found.querySelector("[name=customer]:checked");
  for (const button of found.querySelectorAll("button")) button.disabled = none;
}

if (found) {
  found.addEventListener("change", update);
  update();
}
