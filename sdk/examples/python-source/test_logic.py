import unittest

import logic


class Addresses(unittest.TestCase):
    def test_a_name_stays_one_segment(self):
        server = logic.address({"url": "https://tracker.test/"})
        self.assertEqual(logic.url(server, ["a/b"], {"page": "1"}), "https://tracker.test/api/a%2Fb?page=1")
