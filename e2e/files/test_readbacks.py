"""Firefox notices finished GPU work at a submit, or else on a 100 ms timer.

Here the browser is made to do the same, with a timer that is counted. `python -m bench firefox`
times the real one.
"""

from playwright.sync_api import expect

from support.page import code

# The timer is long, so that a busy machine cannot let it win against a worker that polls.
LIKE_FIREFOX = """() => {
    const noticed = (self.noticed = { bySubmit: 0, byTimer: 0 });
    const finished = new Set();
    const { submit } = GPUQueue.prototype;
    GPUQueue.prototype.submit = function (commands) {
        for (const notice of finished) notice("bySubmit");
        return submit.call(this, commands);
    };
    const holdBack = (owner, name) => {
        const wait = owner[name];
        owner[name] = async function (...options) {
            await wait.apply(this, options);
            await new Promise((resolve) => {
                const notice = (how) => finished.delete(notice) && resolve(void noticed[how]++);
                finished.add(notice);
                setTimeout(notice, 5000, "byTimer");
            });
        };
    };
    holdBack(GPUBuffer.prototype, "mapAsync");
    holdBack(GPUQueue.prototype, "onSubmittedWorkDone");
}"""


def test_no_read_is_left_to_the_browsers_timer(open_tab):
    tab = open_tab([code("")], kernel=True)
    tab.run("import torch; x = torch.ones((), device='cuda'); x.item()")
    (worker,) = (worker for worker in tab.page.workers if "gpu" in worker.url.rpartition("/")[2])
    worker.evaluate(LIKE_FIREFOX)
    outputs = tab.run("""
        values = [(x + n).item() for n in range(10)]
        x += 1; torch.cuda.synchronize()
        sum(values)
    """)
    expect(outputs).to_contain_text("55.0")
    noticed = worker.evaluate("noticed")
    assert noticed["bySubmit"] >= 10 and noticed["byTimer"] == 0
