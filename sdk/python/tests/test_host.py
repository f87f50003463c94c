import unittest

from toolcrib_sdk import ToolError, http, log, progress, storage, testing, tools


class Reports(unittest.TestCase):
    def test_the_stand_in_keeps_what_it_is_told(self):
        host = testing.use(testing.StandIn())
        log.warn("half of \ud83d")
        progress.report(1, 2)
        progress.partial("a")
        self.assertEqual(host.logs, [("warn", "half of ?")])
        self.assertEqual(host.progress, [(1, 2, None)])
        self.assertEqual(host.partials, ["a"])


class Storage(unittest.TestCase):
    def test_an_update_runs_again_if_another_got_in_between(self):
        testing.use(testing.StandIn())

        def add_one(count):
            if count == 0:
                storage.set("count", 10)
            return count + 1

        self.assertEqual(storage.update("count", add_one, 0), 11)
        self.assertEqual(storage.keys("c"), ["count"])
        storage.delete("count")
        self.assertEqual(storage.get("count", "gone"), "gone")


class Calls(unittest.TestCase):
    def test_results_keep_the_order_of_their_calls(self):
        testing.use(testing.StandIn(on_call=lambda tool_id, _: tool_id))
        earlier = tools.start("earlier")
        self.assertEqual(tools.call_all([("a", {}), ("b", {})]), ["a", "b"])
        self.assertEqual(earlier.result(), "earlier")

    def test_a_failure_keeps_its_code(self):
        testing.use(testing.StandIn())
        with self.assertRaises(ToolError) as caught:
            tools.call_all([("a", {})])
        self.assertEqual(caught.exception.code, "permission_denied")


class Http(unittest.TestCase):
    def serve(self, *responses):
        """Answers with each response in turn, and repeats the last. Returns the list in which the requests gather."""
        requests = []

        def answer(request):
            requests.append(request)
            return responses[min(len(requests), len(responses)) - 1]

        testing.use(testing.StandIn(on_request=answer))
        return requests

    def test_a_url_is_sent_in_ascii(self):
        self.serve(http.Response(200))
        response = http.get("HTTPS://Bücher.test:443/é x%20?a=1#top", params={"b": [2, 3]})
        self.assertEqual(response.url, "https://xn--bcher-kva.test/%C3%A9%20x%20?a=1&b=2&b=3")

    def test_a_bad_url_is_not_sent(self):
        requests = self.serve()
        for url in ["a.test", "ftp://a.test", "http://me@a.test", "http://a.test:x", "http://"]:
            with self.subTest(url):
                self.assertRaises(ToolError, http.get, url)
        self.assertEqual(requests, [])

    def test_secrets_do_not_follow_a_redirect_to_another_origin(self):
        to_same_origin = http.Response(307, headers={"location": "/next"})
        to_other_origin = http.Response(307, headers={"location": "https://b.test"})
        requests = self.serve(to_same_origin, to_other_origin, http.Response(200))
        http.get("https://a.test", headers={"X-Key": "secret", "Accept": "*/*"})
        header_names = [list(request.headers) for request in requests]
        self.assertEqual(header_names, [["x-key", "accept"], ["x-key", "accept"], ["accept"]])

    def test_a_post_becomes_a_get_only_after_a_303(self):
        for status, methods in [(302, ["POST"]), (303, ["POST", "GET"]), (308, ["POST", "POST"])]:
            requests = self.serve(http.Response(status, headers={"location": "/next"}), http.Response(200))
            http.post("https://a.test", json={})
            self.assertEqual([request.method for request in requests], methods)

    def test_redirects_end(self):
        self.serve(http.Response(302, headers={"location": "/"}))
        self.assertRaisesRegex(ToolError, "after 10 redirects", http.get, "https://a.test")

    def test_an_error_names_no_more_than_the_origin(self):
        self.serve(http.Response(429, b"slow down", {"retry-after": "5"}))
        with self.assertRaises(ToolError) as caught:
            http.get("https://a.test/?key=secret").raise_for_status()
        error = caught.exception
        self.assertEqual(error.message, "https://a.test answered with status 429: slow down")
        self.assertEqual(error.code, "rate_limited")
        self.assertEqual(error.details, {"status": 429, "retry_after": "5"})
