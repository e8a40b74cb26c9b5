// Conveniences for the report. The page can be read without any of them.
{
  const contents = document.getElementById("contents");
  const wide = matchMedia("(min-width: 60rem)");
  const foldContents = () => {
    contents.open = wide.matches;
  };
  foldContents();
  wide.addEventListener("change", foldContents);

  const openLinkedFold = () => {
    const fold = document.getElementById(location.hash.slice(1))?.closest("details");
    if (fold) fold.open = true;
  };
  addEventListener("hashchange", openLinkedFold);
  addEventListener("DOMContentLoaded", openLinkedFold);

  // Older browsers print only the folds that are open.
  let openedForPrint = [];
  addEventListener("beforeprint", () => {
    openedForPrint = [...document.querySelectorAll(".fold:not([open])")];
    for (const fold of openedForPrint) fold.open = true;
  });
  addEventListener("afterprint", () => {
    for (const fold of openedForPrint) fold.open = false;
  });

  const markCurrentSection = (entries) => {
    const section = entries.find((entry) => entry.isIntersecting)?.target;
    if (!section) return;
    contents.querySelector("[aria-current]")?.removeAttribute("aria-current");
    contents.querySelector(`[href="#${section.id}"]`).setAttribute("aria-current", "location");
  };
  addEventListener("DOMContentLoaded", () => {
    const nearTheTop = new IntersectionObserver(markCurrentSection, { rootMargin: "-15% 0px -84%" });
    for (const section of document.querySelectorAll("main > section")) nearTheTop.observe(section);
  });
}
