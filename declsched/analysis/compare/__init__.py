"""Lays two schedules of one program side by side, whatever their ids and however their edges are split."""
