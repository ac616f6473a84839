import js from '@eslint/js';

const markup = ['innerHTML', 'outerHTML', 'insertAdjacentHTML'];

export default [
  js.configs.recommended,
  {
    rules: {
      // tsc knows the browser's globals, and checks every name.
      'no-undef': 'off',
      'no-restricted-properties': ['error', ...markup.map((property) => ({ property, message: 'Text stays text: use h().' }))],
      'no-eval': 'error',
      'no-var': 'error',
      'prefer-const': 'error',
      eqeqeq: 'error',
    },
  },
];
