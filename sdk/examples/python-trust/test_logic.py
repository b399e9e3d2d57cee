import unittest

import logic


class Policy(unittest.TestCase):
    def test_members_and_writers_are_trusted_and_nobody_else(self):
        team = logic.members({"members": ["Tester"]})
        self.assertTrue(logic.trusts(team, "tester", lambda: False))
        self.assertTrue(logic.trusts(team, "maintainer", lambda: True))
        self.assertFalse(logic.trusts(team, "stranger", lambda: False))

    def test_a_misspelled_setting_is_refused(self):
        self.assertRaises(ValueError, logic.members, {"membres": []})
