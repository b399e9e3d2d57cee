import unittest

import logic


class Naming(unittest.TestCase):
    def test_the_name_has_the_id_and_the_titles_plain_words(self):
        self.assertEqual(logic.name(logic.prefix({}), "12", "Fix the ../login!"), "agent/12-fix-the-login")
