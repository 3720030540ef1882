// Runs a GraphQL query with the token from the link's fragment, which a browser never sends to a server.

const EXAMPLES = {
  "A misspelt search": `{
  search(text: "jon smyth", first: 1) {
    totalCount
    nodes {
      id
      name
      records { source id }
      ... on Person { birthDate email phone city }
    }
  }
}`,
  "Where values came from": `{
  people(first: 1) {
    nodes {
      name
      values { property value chosen records { source id } }
    }
  }
}`,
  "People by city": `{
  aggregate(type: "Person", groupBy: ["city"], first: 10) { keys count }
}`,
  "What can be asked": `{
  __schema { queryType { fields { name description } } }
}`,
};
const KEPT = "clew-token";

const element = (id) => document.getElementById(id);
let latest = 0;

function show(status, text, failed = false) {
  element("status").textContent = status;
  element("status").classList.toggle("failed", failed);
  element("response").textContent = text;
}

// The token lasts as long as the tab, and no other tab has it.
function keep(token) {
  if (token) sessionStorage.setItem(KEPT, token);
  else sessionStorage.removeItem(KEPT);
  element("sign-in").hidden = Boolean(token);
  element("sign-out").hidden = !token;
}

async function run() {
  const token = sessionStorage.getItem(KEPT);
  const turn = ++latest;
  if (!token) return show("Not signed in", "Enter a token above, or open the link that `clew demo` printed.");
  let variables;
  try {
    variables = JSON.parse(element("variables").value.trim() || "null");
  } catch (error) {
    return show("The variables are not JSON", error.message, true);
  }
  show("Running…", "");
  const start = performance.now();
  try {
    const response = await fetch("graphql", {
      method: "POST",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: JSON.stringify({ query: element("query").value, variables }),
    });
    const answer = await response.json();
    if (turn !== latest) return;
    if (response.status === 401) keep(null);
    const status = answer.errors ? "Failed" : `Answered in ${Math.round(performance.now() - start)} ms`;
    show(status, JSON.stringify(answer, null, 2), Boolean(answer.errors));
  } catch (error) {
    if (turn === latest) show("No answer from the server", error.message, true);
  }
}

function signIn(token) {
  keep(token);
  // Only an example runs unasked, since what someone has typed may be a mutation.
  if (!token || Object.values(EXAMPLES).includes(element("query").value)) run();
  else show("Signed in", "");
}

function followLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  history.replaceState(null, "", location.pathname);
  signIn(token ?? sessionStorage.getItem(KEPT));
}

element("examples").append(...Object.keys(EXAMPLES).map((name) => new Option(name)));
element("query").value = Object.values(EXAMPLES)[0];

element("examples").addEventListener("change", ({ target }) => {
  element("query").value = EXAMPLES[target.value];
  run();
});
element("request").addEventListener("submit", (event) => {
  event.preventDefault();
  run();
});
element("request").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run();
});
element("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(element("token").value.trim());
  element("token").value = "";
});
element("sign-out").addEventListener("click", () => signIn(null));
addEventListener("hashchange", followLink);
followLink();
